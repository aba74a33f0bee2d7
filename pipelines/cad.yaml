# The experiments of Yadav et al. 2022. Each section replaces the same section of params.yaml.
data:
  catalog: cad
  stratify: true
  extra:
    imdb:                       # the 25,000 training reviews of Maas et al. 2011, as text,label
      path: imdb/train.csv.gz   # in the project folder or the data mirror
      optional: true
      labels: {0: negative, 1: positive}
      rows: 19000
      credit: Maas et al. 2011

concepts:
  keywords: pipelines/keywords/cad.yaml

training_sets:
  bases:                        # table 4
    original: [original]
    revised: [revised]
    both: [original, revised]
    imdb: [imdb]
  methods: [blind]
  concepts: all

seeds: [0]

models:
  tsetlin: {}
  anchored:
    kind: tsetlin
    methods: []
    anchors:
      positive: [positive, good, excellent]
      negative: [negative, bad, terrible]

  # The paper's machine on the paper's kind of features.
  paper: &paper
    kind: tsetlin
    methods: []
    clauses: 3000
    threshold: 1280
    s: 2
    epochs: 4
    negation: false
    selection: frequency
    vocabulary: 5000
    neighbours: 3
  high_s: {<<: *paper, s: 20, bases: []}   # table 8

  svm: {kind: linear, methods: [], learner: svm, ngrams: 1, c: 0.01}
  bayes: {kind: linear, methods: [], learner: naive_bayes, ngrams: 1}
  bilstm: {methods: [], epochs: 4}
  encoder: {methods: [], bases: [], batch_size: 16}

flip: {}
audit: {}
select: {}
