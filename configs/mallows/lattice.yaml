# One reference ranking: meet and join convolutions on every three items, in every numbering.
# It trains on generated elections, and predicts the consensus of PrefLib files with as many items.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/lattice
  max_epochs: 4
  gradient_clip_val: 1.0
data:
  class_path: poset_sol.datamodules.MallowsDataModule
  init_args:
    num_items: 4
    dispersion: 0.6
    fit_dispersion: [0.5, 0.95] # Easier elections teach little: any rule gets them right.
model:
  class_path: poset_sol.tasks.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.ConsensusNetwork
    lr: 0.01
    schedule: cosine
