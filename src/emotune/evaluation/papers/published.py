"""The accuracies that the papers state, in %. Points that they only plot are left out."""

_DBN_BY_WIDTH = {50: 76.07, 100: 80.75, 200: 83.55, 300: 79.81, 400: 74.39}

# Keyed by experiment, the paper's corpus, method and setting.
PUBLISHED: dict[str, dict[tuple[str, str, str, float | None], float]] = {
    "dbn": {
        **{("shared speakers", "EmoDB", "dbn", width): accuracy for width, accuracy in _DBN_BY_WIDTH.items()},
        ("shared speakers", "EmoDB", "rbf", None): 71.22,
        ("shared speakers", "EmoDB", "knn", None): 70.84,
        ("shared speakers", "EmoDB", "svm", None): 78.75,
    },
    "sae": {
        ("figure 2", "CASIA", "sae-dnn", None): 91.2,
        ("figure 2", "SoutheastLab", "sae-dnn", None): 75.8,
        ("figure 2", "SoutheastLab", "sae-svm", None): 72.9,
        ("figure 2", "SoutheastLab", "dbn", None): 73.6,
        ("figure 3", "CASIA", "sae-svm", 0.5): 44.0,
        ("figure 3", "SoutheastLab", "sae-svm", 0.5): 30.0,
        ("figure 4", "CASIA", "sae-dnn", 0.0): 48.2,
        ("figure 4", "CASIA", "sae-dnn", 0.1): 75.1,
        ("figure 4", "CASIA", "sae-dnn", 0.5): 89.2,
        ("figure 4", "SoutheastLab", "sae-dnn", 0.5): 72.4,
        ("figure 4", "SoutheastLab", "sae-svm", 0.5): 69.2,
        ("figure 5", "eNTERFACE", "sae-svm", None): 57.0,
    },
}

# Each class's recall in Zhang et al.'s Table 4 and Liang et al.'s Figure 5.
PUBLISHED_RECALL = {
    "dbn": {
        "anger": 91.34,
        "boredom": 83.95,
        "disgust": 82.61,
        "fear": 79.71,
        "happiness": 71.83,
        "neutral": 81.01,
        "sadness": 88.71,
    },
    "sae": {"happiness": 48.0, "sadness": 65.0},
}
