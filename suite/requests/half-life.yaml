request: "We counted an activated foil with a Geiger tube in the open lab. What is its half-life in minutes?"
attach: [half-life/foil.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: half-life, value: 13.72, within: 0.25}
