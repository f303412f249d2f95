"""Compare emobase988 with opensmile-python and prosody204 with Praat: agreement, SVM accuracy and speed.

    python benchmarks/acoustic.py MANIFEST.csv

Needs the `bench` extra and a manifest with `path` and `label`. Exits with 1 if a target is missed.
"""

import argparse
import csv
import sys
import time
from pathlib import Path

import numpy as np
import opensmile
import parselmouth
from parselmouth.praat import call
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from emotune.audio.decode import decode
from emotune.features.acoustic.emobase import Emobase988
from emotune.features.acoustic.prosody import BANDS_HZ, Prosody204
from emotune.records.clips import SAMPLE_RATE, Clip

PRAAT_TOLERANCES = {"pitch_median": 0.02, "f1_median": 0.08, "f2_median": 0.08, "f3_median": 0.08}
PRAAT_OTHERS = ("intensity_mean", "frames_voiced", "energy_0_500", "energy_2500_4000", "hnr_mean", "jitter", "shimmer")
FAMILIES = ("pcm_intensity", "pcm_loudness", "mfcc", "lspFreq", "pcm_zcr", "voiceProb", "F0_", "F0env")


def praat_features(samples):
    """The analyses behind prosody204, with Praat's standard settings at a step of 10 ms."""
    sound = parselmouth.Sound(samples.astype(np.float64), SAMPLE_RATE)
    pitch = sound.to_pitch(0.01)
    hertz = pitch.selected_array["frequency"]
    formant, spectrum = sound.to_formant_burg(0.01), sound.to_spectrum()
    harmonicity = sound.to_harmonicity_cc(0.01)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    sound.to_mfcc(12, 0.025, 0.01).to_array()

    def while_voiced(track, values, missing):
        values = values[(np.interp(track.xs(), pitch.xs(), hertz > 0) > 0.5) & (values != missing)]
        return values if len(values) else np.array([np.nan])

    found = {
        "pitch_median": np.median(while_voiced(pitch, hertz, 0)),
        "intensity_mean": np.maximum(sound.to_intensity(75, 0.01).values, 0).mean(),
        "frames_voiced": np.count_nonzero(hertz),
        "hnr_mean": while_voiced(harmonicity, harmonicity.values[0], -200).mean(),
        "jitter": call(pulses, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3),
        "shimmer": call([sound, pulses], "Get shimmer (local)", 0, 0, 0.0001, 0.02, 1.3, 1.6),
    }
    for number in (1, 2, 3):
        found[f"f{number}_median"] = np.median(while_voiced(formant, call(formant, "To Matrix", number).values[0], 0))
    for low, high in BANDS_HZ:
        found[f"energy_{low}_{high}"] = 10 * np.log10(spectrum.get_band_energy(low, high) / sound.duration / 4e-10)
    return [found[name] for name in (*PRAAT_TOLERANCES, *PRAAT_OTHERS)]


def race(ours, peer, clips):
    """Both sides' outputs and speeds. They take turns, 20 clips at a time, so that both meet the same load."""
    outputs, seconds = ([], []), np.zeros(2)
    ours(clips[0]), peer(clips[0])
    for first in range(0, len(clips), 20):
        for side, extract in enumerate((ours, peer)):
            start = time.process_time()
            outputs[side].extend(map(extract, clips[first : first + 20]))
            seconds[side] += time.process_time() - start
    return np.array(outputs[0], float), np.array(outputs[1], float), sum(map(len, clips)) / SAMPLE_RATE / seconds


def correlation(first, second):
    """Pearson's r across clips; NaN if either side never varies."""
    known = np.isfinite(second)
    return np.corrcoef(first[known], second[known])[0, 1] if np.ptp(first[known]) and np.ptp(second[known]) else np.nan


def svm_accuracy(features, labels, **options):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    return 100 * cross_val_score(make_pipeline(StandardScaler(), SVC(**options)), features, labels, cv=folds).mean()


def compare_emobase(clips, labels):
    """Rows of (measure, value, least acceptable value or None)."""
    extractor, smile = Emobase988(), opensmile.Smile(opensmile.FeatureSet.emobase, opensmile.FeatureLevel.Functionals)
    ours, theirs, speeds = race(extractor, lambda samples: smile(samples, SAMPLE_RATE).ravel(), clips)
    theirs = theirs[:, [smile.feature_names.index(name) for name in extractor.columns]]
    agreement = np.array([correlation(*pair) for pair in zip(ours.T, theirs.T, strict=True)])
    names = np.array(extractor.columns)
    level = np.strings.startswith(names, FAMILIES[0]) | np.strings.startswith(names, FAMILIES[1])
    yield "median r, outside intensity and loudness", np.nanmedian(agreement[~level]), 0.98
    for family in FAMILIES:
        yield f"median r, {family.rstrip('_')}", np.nanmedian(agreement[np.strings.startswith(names, family)]), None
    peer_accuracy = svm_accuracy(theirs, labels, kernel="linear")
    yield "linear SVM on openSMILE's, %", peer_accuracy, None
    yield "linear SVM on ours, %", svm_accuracy(ours, labels, kernel="linear"), peer_accuracy - 1.5
    yield from speed_rows(speeds, goal=4)


def compare_prosody(clips, labels):
    extractor = Prosody204()
    ours, theirs, speeds = race(extractor, praat_features, clips)
    for name, reference in zip((*PRAAT_TOLERANCES, *PRAAT_OTHERS), theirs.T, strict=True):
        values = ours[:, extractor.columns.index(name)]
        if tolerance := PRAAT_TOLERANCES.get(name):
            close = np.abs(values - reference) <= tolerance * reference
            yield f"{name} within {tolerance:.0%}, % of clips", 100 * close.mean(), 90
        else:
            yield f"r, {name}", correlation(values, reference), None
    yield "linear SVM, %", svm_accuracy(ours, labels, kernel="linear"), None
    yield "RBF SVM (C = 10), %", svm_accuracy(ours, labels, C=10), None
    yield from speed_rows(speeds, goal=8)


def speed_rows(speeds, goal):
    yield "our seconds of audio per CPU second", speeds[0], None
    yield "the peer's", speeds[1], None
    yield "speed ratio", speeds[0] / speeds[1], goal


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    manifest = parser.parse_args().manifest
    with manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    clips = [decode(Clip(str(manifest.parent / row["path"]))) for row in rows]
    labels = [row["label"] for row in rows]
    missed = False
    with threadpool_limits(1):
        for title, compare in (
            ("emobase988 and openSMILE", compare_emobase),
            ("prosody204 and Praat", compare_prosody),
        ):
            print(f"{title}, {len(clips)} clips")
            for measure, value, target in compare(clips, labels):
                met = target is None or value >= target
                verdict = "" if target is None else f"  {'meets' if met else 'MISSES'} {target:.4g}"
                print(f"  {measure:44}{value:8.4g}{verdict}", flush=True)
                missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
