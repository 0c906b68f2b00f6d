"""Readers, splits and writers for user data."""

from bee_audit.data.class_names import class_name_to_words, read_class_names
from bee_audit.data.dataset import Dataset
from bee_audit.data.image_sample import ImageSample
from bee_audit.data.options import ReadOptions, Source, restore_read_options, to_name_tuple
from bee_audit.data.parallel import map_parallel
from bee_audit.data.paths import PathNames
from bee_audit.data.preference import PREFERENCE_FIELDS
from bee_audit.data.read import DatasetReader, read_dataset, read_named_samples, read_samples, reread_dataset
from bee_audit.data.samples import FIELD_SEPARATOR, Modality, Sample, hash_sample
from bee_audit.data.serialization import load_dataset, save_dataset
from bee_audit.data.write import write_in_input_format

__all__ = [
    "FIELD_SEPARATOR",
    "PREFERENCE_FIELDS",
    "Dataset",
    "DatasetReader",
    "ImageSample",
    "Modality",
    "PathNames",
    "ReadOptions",
    "Sample",
    "Source",
    "class_name_to_words",
    "hash_sample",
    "load_dataset",
    "map_parallel",
    "read_class_names",
    "read_dataset",
    "read_named_samples",
    "read_samples",
    "reread_dataset",
    "restore_read_options",
    "save_dataset",
    "to_name_tuple",
    "write_in_input_format",
]
