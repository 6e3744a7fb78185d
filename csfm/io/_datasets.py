from csfm.datasets._dataset import Dataset, find_target, is_target_guessed, read_dataset

__all__ = ["Dataset", "find_target", "is_target_guessed", "read_dataset"]
