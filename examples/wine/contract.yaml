objective: Tell three wine cultivars apart by their chemistry
inputs: {data: wine.csv}
holdout: {input: data, target: cultivar}
capabilities: [evaluate.classification]
acceptance: {metric: balanced_accuracy, op: ">=", value: 0.8}
steps:
  - capability: table.train
