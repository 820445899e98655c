# The data of every config in this folder: the reduced ontology. --data.min_count 10 is the full one.
class_path: poset_sol.datamodules.ProteinDataModule
init_args:
  root: data/cafa3
  namespace: molecular_function
  min_count: 500
