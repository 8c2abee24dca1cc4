request: "Two laboratories measured our wells. By how many µg/L does arsenic change with each 10 m of depth?"
attach: [wells/wells.csv, wells/laboratory.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: slope, value: -3.871, within: 0.03, either_sign: true}
