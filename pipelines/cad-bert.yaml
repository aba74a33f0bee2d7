# BERT on the original reviews, for tables 4 and 5 of Yadav et al. 2022.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: cad
  stratify: true
  max_rows: {dev: 100}

concepts:
  keywords: pipelines/keywords/cad.yaml

training_sets:
  bases:
    original: [original]   # with a GPU, add revised: [revised] and both: [original, revised]
  methods: [original]

seeds: [0]

models:
  bert:
    kind: encoder
    pretrained: google-bert/bert-base-uncased
    epochs: 1
    learning_rate: 0.00005
    batch_size: 16
    max_tokens: 256
    precision: bfloat16   # float32 is faster on a CPU that has to emulate it

flip: {edits: 0}
audit: {}
select: {}
