# The study that `dvc repro` runs. docs/params.md lists every key.
study: demo                 # names the MLflow experiment, the registered model and reports/<study>/

data:
  path: data/demo.csv       # synthetic reviews with two planted shortcuts; put your own file here
  catalog: null             # or a public dataset, such as cebab, with path: null
  text: text
  label: label
  id: null                  # null: the column named id, if the file has one
  group: null               # likewise; an id shared by rows that depend on each other
  split: null               # likewise; without one, the rows are split by seed
  label_order: null         # [lowest, ..., highest], or unordered; null: the natural order, if any
  counterfactuals: null     # a file of rewritten texts, for the method upsample

concepts:                   # what should not decide the label; the sources combine
  file: concepts.yaml       # the answers of `unshortcut review`; a script gave the demo's
  offer: 10                 # how many suspects a scan of train may put up for review
  columns: []               # each holds true or false, or names such as "food, service"
  metadata: []              # category columns, such as brand or language
  keywords: null            # a YAML file of keywords per concept
  describe: {}              # to be found in the texts, like {service: the staff and their manners}
  tagger: local             # or llm

llm:                        # no text leaves this machine unless base_url says so; see docs/llm.md
  base_url: null
  model: null
  dry_run: false

training_sets:
  methods: [original, offset, blind_all, blind_offset]   # docs/mitigation.md has the others
  offset_strengths: [1]
  concepts: skewed          # those whose label mix is skewed in train; or all; or a list

seeds: [0]

models:                     # any name; `kind` defaults to it
  linear:
    c: 0.3
  tsetlin:
    clauses: 1000           # per class
    s: 1.3                  # near 1, the rules are made of negated words
    epochs: 6
    anchors: null           # or a few telling words per label, like {positive: [good, excellent], ...}
  # A fine-tuned transformer adds a few minutes on a CPU:
  # encoder:
  #   pretrained: sentence-transformers/all-MiniLM-L6-v2
  #   methods: [offset]

flip:
  made_pairs: 0             # test texts that get a sentence about the concept, to test the cause

audit:
  tolerance: 5.0            # points of bias that do not matter
  expected: []              # concepts that should affect the label

select:
  accuracy_budget: 2.0      # points of accuracy that a fix may cost; see docs/choosing.md
  recall_budget: 10.0       # and points of any label's recall, on every test set
  require_evidence: true    # promote only if a bias of three times the tolerance is ruled out
