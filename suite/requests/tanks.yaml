request: "We weighed 300 trout after twelve weeks on one of two feeds. How large is the difference in mass, and what is its standard error?"
attach: [tanks/trout.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: difference, value: 29.16, within: 0.5, either_sign: true}
  - {name: standard error, value: 7.02, within: 0.3}
