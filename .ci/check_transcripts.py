"""Transcripts that differ from their references only in how they are written have the stated word error rate.

Usage: check_transcripts.py DATA, with the samples in DATA/../cases/transcripts.json. Each goes through a real run.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import fleet
from tests.support.endpoint import ScriptedEndpoint, media


def main(data):
    samples = json.loads((data.parent / "cases" / "transcripts.json").read_text("utf-8"))
    with ScriptedEndpoint() as server, tempfile.TemporaryDirectory() as out:
        cases = []
        for number, sample in enumerate(samples):
            Path(out, f"{number}.wav").write_bytes(media.speech(sample["heard"]))
            fields = {name: sample[name] for name in ("reference", "language") if name in sample}
            cases.append({"id": sample["name"], "audio": f"{number}.wav", **fields})
        Path(out, "cases.json").write_text(json.dumps(cases))
        rows = list(fleet.bench(Path(out, "cases.json"), endpoint=server.url, local=1, out=out).rows)
    wrong = [
        f"{row.id}: heard {row.response!r}, with a rate of {row.wer}, not {sample['wer']}"
        for sample, row in zip(samples, rows, strict=True)
        if row.response != sample["heard"].strip() or abs(row.wer - sample["wer"]) > 0.005
    ]
    print(*wrong, f"{len(samples) - len(wrong)} of {len(samples)} word error rates are right", sep="\n")
    return 1 if wrong or not samples else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
