# Several reference rankings: lattice convolutions shortlist, and a mixture's likelihood decides.
seed_everything: 0
trainer:
  default_root_dir: runs/mallows/mixture
  max_epochs: 10
  gradient_clip_val: 1.0
data:
  class_path: poset_sol.datamodules.MallowsDataModule
  init_args:
    num_items: 5
    num_references: 2
    dispersion: 0.4
    fit_dispersion: [0.2, 0.7]
model:
  class_path: poset_sol.tasks.RankingTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MixtureNetwork
    lr: 0.03
    schedule: cosine
