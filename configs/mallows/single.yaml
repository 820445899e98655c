# The thesis's model (3.3.2): one MeetConv plus one JoinConv, no bias, binary cross-entropy.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/single
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.MallowsDataModule
  init_args:
    num_items: 4
    dispersion: 0.6
    fit_dispersion: [0.5, 0.95]
model:
  class_path: poset_sol.tasks.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MeetJoinLayer
      init_args:
        domain: lattice
    loss: binary
    lr: 3.0 # The layer divides its filter by the number of rankings.
    schedule: cosine
