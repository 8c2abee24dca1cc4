request: "Each row is one trap on its own road verge. How does street lighting change the catch? I need the ratio of lit to dark verges."
attach: [moths/traps.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: rate ratio, value: 0.6286, within: 0.02}
