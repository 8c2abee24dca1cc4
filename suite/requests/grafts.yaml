request: "Our grafters chose for themselves whether to seal with tape or clay. Does tape help a graft to take? Give me the odds ratio of tape to clay for otherwise comparable trees."
attach: [grafts/grafts.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: odds ratio, value: 2.135, within: 0.08}
