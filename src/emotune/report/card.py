"""A model's card, for people."""

from emotune.records.card import ModelCard
from emotune.records.document import Document, Paragraph, Table


def card_document(card: ModelCard) -> Document:
    features = card.features
    detail = f"{len(features.columns)} columns" if features.columns else f"version {features.version}"
    rows = [
        [each.role, each.corpus, str(each.clips), str(each.labelled), str(each.speakers), each.terms or "its owner's"]
        for each in card.history
    ]
    terms = "Terms: none known beyond those of your own corpora."
    if card.terms:
        terms = (
            f"Terms: {', '.join(card.terms)}. A model inherits the terms of its data, and so does every model adapted "
            "from it. For a model free of them, run 'emotune train' on recordings that you have the rights to."
        )
    return Document(
        f"emotune model: {card.method} on {features.name} ({detail})",
        [
            Paragraph(f"Classes: {', '.join(card.classes)}"),
            Table("Fitted on", ["role", "corpus", "clips", "labelled", "speakers", "terms"], rows),
            Paragraph(terms),
        ],
    )
