# ESM-2 embeddings, a lattice head, and votes of similar proteins; for any --data.namespace.
# It needs transformers and the program diamond. Nearly all of its hour on two cores is embedding,
# which is cached. See docs/best-recipe.md.
seed_everything: 0
trainer:
  default_root_dir: runs/cafa3/best
  max_epochs: 10
  check_val_every_n_epoch: 10
data:
  class_path: poset_sol.datamodules.ProteinDataModule
  init_args:
    root: data/cafa3
    namespace: molecular_function
    language_model: facebook/esm2_t6_8M_UR50D
    lm_truncate: true
    min_count: 1
    max_length: null
    fractions: [0.88, 0.08, 0.04]
    batch_size: 256
model:
  class_path: poset_sol.tasks.HomologyTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MLP
      init_args:
        hidden: [1024, 512]
        dropout: 0.2
    head:
      class_path: poset_sol.heads.ResidualLatticeHead
    max_labels: 1000
    lr: 0.002
    weight_decay: 0.05
    schedule: cosine
    neighbour_share: 0.4
    rescale: true
    stack: true
