name: "NAME"
version: "0.1.0"
description: Recovers a signal from noisy measurements
entry_point: NAME_plugin.plugin:Plugin
dependencies: []  # packages beyond numpy, scipy, pandas and the rest of the base environment

capabilities:
  - id: NAME.smooth
    description: Smooths a table's signal column with a moving mean, and writes smoothed.csv
    inputs:
      type: object
      properties:
        window: {type: integer, minimum: 1, default: 5, description: How many rows each mean covers}
    artifact_inputs:
      table: {description: A table with a column named signal}
    example:
      inputs: {window: 5}
      artifact_inputs: {table: examples/noisy.csv}

  - id: NAME.score
    description: The root mean square difference between an estimated signal and the true one
    trusted_evaluator: true
    artifact_inputs:
      estimate: {description: A CSV file with a column named signal and a row for each measurement}
      truth: {description: The true signal, sealed: true}
    metric_outputs: [signal_rmse]
    example:
      artifact_inputs: {estimate: examples/noisy.csv, truth: examples/truth.csv}
