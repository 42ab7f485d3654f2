"""Makes objects of transformers from a model on the server.

transformers reads configs and tokenizers only from files, so those go to a temporary folder. The
weights stay in memory and reach its from_pretrained() as a state dict. That call, and not
load_state_dict(), knows each model's tied weights, prefixes, older names and types.
"""

import copy
import importlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loadstone._answers import all_pages_in
from loadstone._call import Attempt
from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError
from loadstone._files import Files, export_folder, list_files
from loadstone._job import Job
from loadstone._load import Loader
from loadstone._manifest import Manifest, make_manifest
from loadstone._tensors import Route
from loadstone.v1 import model_service_pb2 as api
from loadstone.v1 import view_pb2

_CONFIG, _GENERATION_CONFIG = "config.json", "generation_config.json"
# These are named like fields of a config, but it is from_pretrained() that must act on them.
_MODEL_OPTIONS = ("dtype", "torch_dtype", "quantization_config")
# Options that choose which files are read. The server has already chosen those, so transformers
# would ignore them and give something other than what was asked for.
_REMEDIES = {
    "revision": "put it in the model's name, as in hf://ORG/REPO@REVISION",
    "subfolder": "put it in the model's name",
    "variant": "pass View(variant=...) as the view",
    "trust_remote_code": "for a model with code of its own, use export_folder() or the HTTP port",
}


@dataclass(frozen=True)
class Source:
    cluster: Cluster
    model: str
    view: view_pb2.View
    job: Job


def has_weights(kind: Any) -> bool:
    """Whether `kind` is a model's class, or an Auto class that chooses one."""
    if not isinstance(kind, type) or not hasattr(kind, "from_pretrained"):
        raise TypeError(f"give a class such as AutoModelForCausalLM first, and not {kind!r}")
    transformers = importlib.import_module("transformers")
    return issubclass(kind, transformers.PreTrainedModel) or hasattr(kind, "from_config")


def _refuse(options: dict[str, Any], names: Iterable[str]) -> None:
    for name in names:
        if options.get(name):
            raise ValueError(f"from_pretrained() does not take {name}=; {_REMEDIES[name]}")


@contextmanager
def _on_disk(source: Source, files: Files, paths: Iterable[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="loadstone-") as folder, source.job.quiet() as job:
        export_folder(source.cluster, files, paths, Path(folder), job)
        yield Path(folder)


def make_from_side_files(kind: Any, source: Source, options: dict[str, Any]) -> Any:
    _refuse(options, ["revision"])
    files = list_files(source.cluster, source.model, source.view, 0, source.job)
    paths = [path for path in files if not path.endswith(".safetensors")]
    with _on_disk(source, files, paths or [_CONFIG]) as folder:
        made = kind.from_pretrained(str(folder), **options)
    if hasattr(made, "name_or_path"):
        made.name_or_path = source.model
    return made


def _describe(source: Source) -> tuple[Files, Manifest]:
    """A folder and a manifest of one version, so that the config is that of the weights."""

    def work(attempt: Attempt) -> tuple[Files, Manifest]:
        def list_folder(model: str) -> Files:
            request = api.ListFilesRequest(model=model, view=source.view)
            pages = all_pages_in(attempt, "ListFiles", request, api.ListFilesResponse)
            return Files(request, pages)

        files = list_folder(source.model)
        request = api.GetManifestRequest(model=files.resolved_model, view=source.view)
        pages = all_pages_in(attempt, "GetManifest", request, api.GetManifestResponse)
        # The two fingerprints cannot be compared. But one server gave both, and if its folder is
        # still the same, then the manifest is of that folder.
        if list_folder(files.resolved_model).fingerprint != files.fingerprint:
            message = f"{source.model!r} changed while it was read; try again"
            raise LoadstoneError(message, "ABORTED", "MODEL_CHANGED")
        return files, make_manifest(request, pages)

    return source.cluster.retry(source.job, work, sticky=True)


def _with_configs(kind: Any, folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    """`options` with the configs that from_pretrained() would have read from `folder`."""
    transformers = importlib.import_module("transformers")
    result = dict(options)
    if "config" not in options:
        config_class = getattr(kind, "config_class", None) or transformers.AutoConfig
        for_model = {name: result.pop(name) for name in _MODEL_OPTIONS if name in options}
        # The config takes the options that override its fields, and gives back the rest.
        config, result = config_class.from_pretrained(
            folder, return_unused_kwargs=True, **{**result, "trust_remote_code": False}
        )
        result.update(for_model, config=config)
    if "generation_config" not in options:
        if (folder / _GENERATION_CONFIG).exists():
            generation = transformers.GenerationConfig.from_pretrained(folder)
        else:
            # Older models keep these settings in config.json, and a config object drops them.
            fields = json.loads((folder / _CONFIG).read_bytes())
            generation = transformers.GenerationConfig.from_model_config(fields)
        result["generation_config"] = generation
    return result


def _choose_class(kind: Any, config: Any) -> tuple[Any, Any]:
    """The class that `kind` builds for `config`, and the part of `config` that it takes.

    An Auto class cannot load without a path, so it is asked to build a model that has no memory.
    """
    if issubclass(kind, importlib.import_module("transformers").PreTrainedModel):
        return kind, config
    with importlib.import_module("torch").device("meta"):
        sample = kind.from_config(copy.deepcopy(config), trust_remote_code=False)
    return type(sample), config if isinstance(sample.config, type(config)) else sample.config


def make_model(
    kind: Any, source: Source, route: Route | None, allow_missing: bool, options: dict[str, Any]
) -> tuple[Any, list[str]]:
    """The model, and the view's warnings."""
    _refuse(options, _REMEDIES)
    files, manifest = _describe(source)
    paths = [_CONFIG, *files.keys() & {_GENERATION_CONFIG}]
    with _on_disk(source, files, paths) as folder:
        arguments = _with_configs(kind, folder, options)
    kind, arguments["config"] = _choose_class(kind, arguments["config"])
    tensors = Loader(source.cluster, manifest, None, "torch", source.job).load(route)
    arguments.update(state_dict=dict(tensors), output_loading_info=True)
    model, report = kind.from_pretrained(None, **arguments)
    if report["missing_keys"] and not allow_missing:
        raise _does_not_fit(source.model, type(model).__name__, report)
    model.name_or_path = model.config.name_or_path = source.model
    return (model, report) if options.get("output_loading_info") else model, manifest.warnings


def _does_not_fit(model: str, class_name: str, report: dict[str, Any]) -> LoadstoneError:
    missing, unused = report["missing_keys"], report["unexpected_keys"]
    message = f"{model!r} lacks {len(missing)} of {class_name}'s weights, such as {min(missing)!r}"
    if unused:
        message += f", and has {len(unused)} others, such as {min(unused)!r}"
    message += "; rename them with a view, or pass allow_missing=True to leave them random"
    return LoadstoneError(message, "FAILED_PRECONDITION", "MODEL_DOES_NOT_FIT")
