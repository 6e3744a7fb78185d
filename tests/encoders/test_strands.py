import numpy as np
import pytest
from Bio.Seq import reverse_complement
from numpy.testing import assert_array_equal

from csfm import AutoClassifier, DataWarning

TRUTH = np.arange(200) % 2
Y = np.where(np.arange(200) < 20, TRUTH, -1)
pytestmark = pytest.mark.filterwarnings("error::csfm.DataWarning")


def with_motifs(*motifs):
    flanks = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (400, 12))]
    return [flanks.pop() + motifs[code] + flanks.pop() for code in TRUTH]


def fit(reads):
    return AutoClassifier(random_state=0).fit(reads, Y)


def test_a_new_read_is_turned_to_the_strand_of_the_fit():
    reads = with_motifs("TATAATGCGTCA", "GGCCGTATCCAG")
    model = fit(reads)
    turned = list(map(reverse_complement, reads))
    assert_array_equal(model.predict_proba(turned), model.predict_proba(reads))


def test_unlabeled_reads_may_be_from_either_strand():
    reads = with_motifs("TATAATGCGTCA", "GGCCGTATCCAG")
    reads[100:] = map(reverse_complement, reads[100:])
    assert np.mean(fit(reads).transduction_ == TRUTH) > 0.97


def test_classes_that_are_each_others_strand_stay_apart():
    reads = with_motifs("TATAATGCGTCA", reverse_complement("TATAATGCGTCA"))
    assert fit(reads).score(reads, TRUTH) > 0.97


def test_reads_that_show_their_strand_only_together_are_named():
    reads = with_motifs("ATGCGT", "CGTATC")
    model = fit(reads)
    model.predict(reads)
    with pytest.warns(DataWarning, match="from the other strand"):
        model.predict(list(map(reverse_complement, reads)))
