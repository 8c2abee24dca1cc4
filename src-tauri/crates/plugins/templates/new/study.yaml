# A study that uses this plugin. Install and enable the plugin, then: scientific-agent run study.yaml
objective: Recover a sine wave from noisy measurements (made-up data)
inputs: {noisy: examples/noisy.csv, truth: examples/truth.csv}
capabilities: [NAME.score]
acceptance: {metric: signal_rmse, op: "<=", value: 0.15}
steps:
  - capability: NAME.smooth
    inputs: {window: 7}
    artifact_inputs: {table: noisy}
evaluation:
  artifact_inputs: {estimate: smoothed.csv, truth: truth}
