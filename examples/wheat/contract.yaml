objective: Does the better variety of wheat depend on the dose of nitrogen?
inputs: {data: wheat.csv}
codebook:
  data:
    variety: {role: category, label: Variety}
    nitrogen: {role: category, label: Nitrogen, units: kg/ha}
    harvest: {role: measure, label: Harvest, units: t/ha}
capabilities: [evaluate.model]
steps:
  - capability: model.fit
    inputs:
      formula: harvest ~ variety * nitrogen
      means: [{of: variety, within: [nitrogen]}]
    artifact_inputs: {table: data}
