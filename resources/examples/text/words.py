"""The classical baseline for text."""

from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline


def weighted_counts() -> Pipeline:
    counts = make_column_transformer((TfidfVectorizer(sublinear_tf=True), "text"))
    return make_pipeline(counts, LogisticRegression(C=10))
