request: "Bearings ran on our rigs until they failed (code 0) or were taken out while still sound (code 1). What is the hazard ratio of coated to uncoated ones?"
attach: [bearings/bearings.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: hazard ratio, value: 0.3441, within: 0.025}
