objective: Compare the width of the sepals between three species of iris
inputs: {data: iris.csv}
capabilities: [evaluate.compare]
acceptance: {metric: compare.margin, op: "<=", value: 0.2}
deliverables: [REPORT, TABLE]
steps:
  - capability: groups.compare
    inputs: {y: sepal_width_cm, group: species, unit: rows, correction: holm}
    artifact_inputs: {table: data}
