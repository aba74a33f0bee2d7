# imdb-tagged for an encoder, on a sample that a CPU can train.
# Each section here replaces the section of the same name in params.yaml.
data:
  path: imdb/train.csv.gz   # the 25,000 training reviews as text,label; in the project or the data mirror
  stratify: true
  credit: Maas et al. 2011
  counterfactuals_of: imdb
  test_share: 0.16
  dev_share: 0.04
  max_rows: {train: 1000, dev: 100, test: 1000}

concepts:
  describe:
    acting: acting, actors, performances, cast
    comedy: comedy, humor, jokes, funny
    music: music, songs, soundtrack, musical

training_sets:
  concepts: [music]
  biased_keeps: {acting: [1], comedy: [1], music: [1]}
  methods: [biased, downsample, mask, upsample, offset]
  offset_strengths: [1]

seeds: [0]

models:
  encoder:
    epochs: 1
    batch_size: 16
    learning_rate: 0.0001
    precision: bfloat16   # float32 is faster on a CPU that has to emulate it

flip: {edits: 0}
audit: {}
select: {}
