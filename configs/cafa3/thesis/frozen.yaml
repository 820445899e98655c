# A lattice head on the fixed labeller: fit labeller.yaml first. See docs/thesis-proteins.md.
encoder_from: runs/cafa3/thesis/labeller/best.ckpt
trainer: {default_root_dir: runs/cafa3/thesis/frozen, max_epochs: 200}
data: data.yml
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.DilatedCNN
    head:
      class_path: poset_sol.heads.LatticeHead
      init_args: {consistency: none}
    freeze_encoder: true
