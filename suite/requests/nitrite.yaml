request: "How much nitrite is in the pond, in mg/L, by our protocol?"
attach: [nitrite/protocol.md, nitrite/standards.csv, nitrite/flasks.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: concentration, value: 6.298, within: 0.03}
