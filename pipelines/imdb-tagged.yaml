# The IMDB experiments of Zhou et al. 2024, with concepts from the local tagger and not from GPT-3.5.
# Each section here replaces the section of the same name in params.yaml.
data:
  path: imdb/train.csv.gz   # the 25,000 training reviews as text,label; in the project or the data mirror
  stratify: true
  credit: Maas et al. 2011
  counterfactuals_of: imdb
  test_share: 0.16
  dev_share: 0.04

concepts:
  describe:
    acting: acting, actors, performances, cast
    comedy: comedy, humor, jokes, funny
    music: music, songs, soundtrack, musical

training_sets:
  concepts: all
  biased_keeps: {acting: [1], comedy: [1], music: [1]}
  methods: [biased, downsample, mask, upsample, offset]
  offset_strengths: [1]

seeds: [0, 1, 2]

models:
  linear: {folds: 0}
  tsetlin: {}

flip: {edits: 0}
audit: {}
select: {}
