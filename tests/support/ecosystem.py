"""Other projects' real CRDs and examples, laid out as PROJECT/crds/*.yaml and PROJECT/examples/*.yaml."""

from dataclasses import dataclass
from pathlib import Path

import yaml


@dataclass(frozen=True)
class Ecosystem:
    folder: Path

    def load(self, pattern):
        """Every document in the files that match a glob, such as "provider-sql/examples/role.yaml"."""
        paths = sorted(self.folder.glob(pattern))
        assert paths, f"nothing matches {pattern} in {self.folder}"
        return [doc for path in paths for doc in yaml.load_all(path.read_bytes(), yaml.CSafeLoader) if doc]

    def crds(self, project, pattern="*"):
        return self.load(f"{project}/crds/{pattern}.yaml")
