# The one stage graph. A stage depends on its stamp, which `configure` writes from the stage's
# params, its installed code and the files that those params name. See docs/pipeline.md.
stages:
  configure:
    cmd: python -m unshortcut.stages configure
    always_changed: true
    deps: [data]
    params:
      - params.yaml:
    outs:
      - artifacts/stamps:
          cache: false
  ingest:
    cmd: python -m unshortcut.stages ingest
    deps: [artifacts/stamps/ingest.json]
    outs: [artifacts/raw]
  discover:
    cmd: python -m unshortcut.stages discover
    deps: [artifacts/stamps/discover.json, artifacts/raw]
    outs: [artifacts/concepts]
  annotate:
    cmd: python -m unshortcut.stages annotate
    deps: [artifacts/stamps/annotate.json, artifacts/raw, artifacts/concepts]
    outs: [artifacts/annotated]
  rebalance:
    cmd: python -m unshortcut.stages rebalance
    deps: [artifacts/stamps/rebalance.json, artifacts/raw, artifacts/annotated]
    outs: [artifacts/rebalanced, artifacts/pairs.parquet]
  train:
    foreach: ${models}
    do:
      cmd: python -m unshortcut.stages train ${key}
      deps:
        - artifacts/stamps/train-${key}.json
        - artifacts/raw/dataset.json
        - artifacts/annotated
        - artifacts/rebalanced
        - artifacts/pairs.parquet
      outs:
        - artifacts/models/${key}
  audit:
    cmd: python -m unshortcut.stages audit
    deps: [artifacts/stamps/audit.json, artifacts/annotated, artifacts/pairs.parquet, artifacts/models]
    outs: [artifacts/findings.json, artifacts/bias.json, artifacts/metrics]
  select:
    cmd: python -m unshortcut.stages select
    deps: [artifacts/stamps/select.json, artifacts/findings.json]
    outs: [artifacts/winner.json]
    metrics: [artifacts/metrics.json]
  report:
    cmd: python -m unshortcut.stages report
    deps:
      - artifacts/stamps/report.json
      - artifacts/raw
      - artifacts/concepts
      - artifacts/annotated
      - artifacts/rebalanced
      - artifacts/models
      - artifacts/findings.json
      - artifacts/winner.json
    outs: [artifacts/report]
  publish:
    cmd: python -m unshortcut.stages publish
    always_changed: true
    deps:
      - artifacts/stamps/publish.json
      - artifacts/models
      - artifacts/findings.json
      - artifacts/winner.json
      - artifacts/report

plots:
  - bias_at_c:
      template: bar_horizontal
      title: Bias@C by concept and cell
      x: bias_at_c
      y:
        artifacts/bias.json: name
      y_label: concept | cell | test set
  - accuracy_against_bias:
      template: scatter
      title: Accuracy against Bias@C
      x: bias_at_c
      y:
        artifacts/bias.json: accuracy
  - acc_c_against_acc_noc:
      template: scatter
      title: Accuracy with each concept against accuracy without it
      x: acc_noc
      y:
        artifacts/bias.json: acc_c
