request: "These are initial rates of my enzyme. The reader's error is the same at every rate. What are Vmax and Km?"
attach: [enzyme/rates.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: Vmax, value: 84.36, within: 0.5}
  - {name: Km, value: 3.636, within: 0.08}
