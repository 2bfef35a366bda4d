"""Write the shipped suites and their assets: `python -m tools.make_suites [NAME...]`."""

import argparse
import importlib
import json
from pathlib import Path

from tools.answers import Json
from tools.assets import Assets

SUITES = Path(__file__).resolve().parents[1] / "suites"
BUILDERS = {
    "basic-reasoning": "basic_reasoning:build",
    "code-generation": "code_generation:build",
    "embeddings-retrieval": "retrieval:build",
    "embeddings-retrieval-canonical": "retrieval_canonical:build",
    "imagegen-basic": "imagegen:build_basic",
    "imagegen-quality-rerun": "imagegen:build_quality",
    "imagegen-quality-rerun-sdxl": "imagegen:build_sdxl",
    "stt-basic": "speech:build_stt",
    "tool-calling": "tool_calling:build",
    "tts-basic": "speech:build_tts",
    "vision-basic": "vision_basic:build",
    "vision-diagram": "vision_diagram:build",
    "vision-document-classification": "vision_documents:build",
    "vision-ocr": "vision_ocr:build",
    "vision-ticket-attachments": "vision_tickets:build",
    "vision-ui": "vision_ui:build",
}


def build(name: str, folder: Path) -> Json:
    """Return the suite, having written its assets under `folder`."""
    module, function = BUILDERS[name].split(":")
    built: Json = getattr(importlib.import_module(f"tools.suites.{module}"), function)(Assets(folder, name))
    return built


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="suites to write (all)")
    parser.add_argument("--out", type=Path, default=SUITES)
    options = parser.parse_args()
    if unknown := set(options.names) - set(BUILDERS):
        parser.error(f"no suite named {', '.join(sorted(unknown))}; choose from {', '.join(BUILDERS)}")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.names or BUILDERS:
        built = build(name, options.out)
        (options.out / f"{name}.json").write_text(json.dumps(built, indent=2, ensure_ascii=False) + "\n", "utf-8")
        print(f"{name}: {len(built['cases'])} cases")


if __name__ == "__main__":
    main()
