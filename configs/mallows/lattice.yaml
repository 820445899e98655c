# One reference ranking: meet and join convolutions on every three items, in every numbering.
# It trains on generated elections, and predicts the consensus of PrefLib files with as many items.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/lattice
  max_epochs: 4
  gradient_clip_val: 1.0
data:
  class_path: poset_sol.datamodules.mallows.MallowsDataModule
  init_args:
    num_items: 4
    dispersion: 0.6
    fit_dispersion: [0.6, 0.95] # Easier elections teach nothing: any rule gets them right.
model:
  class_path: poset_sol.tasks.ranking.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.votes.ConsensusNetwork
    lr: 0.02
    schedule: cosine
