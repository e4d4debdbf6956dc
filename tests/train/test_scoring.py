import numpy as np
import paddle
import pytest

from ppdata.errors import ConfigError
from ppdata.train.scoring import Scorer
from ppdata.train.settings import CELossSettings

PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.5, 0.3, 0.2]], np.float32)
LOGITS = paddle.to_tensor(np.log(PROBABILITIES) + 4)
LABELS = paddle.to_tensor([0, 1])


@pytest.mark.parametrize("epsilon", [None, 0.3])
@pytest.mark.parametrize("soft", [False, True])
def test_the_loss_is_cross_entropy_against_the_smoothed_target(soft, epsilon):
    target = np.array([[0.6, 0.4, 0], [0, 0.1, 0.9]] if soft else np.eye(3)[:2], np.float32)
    scorer = Scorer(3, CELossSettings(weight=2, epsilon=epsilon), topk=())
    scores = scorer(LOGITS, paddle.to_tensor(target) if soft else LABELS)
    smoothed = target * (1 - (epsilon or 0)) + (epsilon or 0) / 3
    expected = -(smoothed * np.log(PROBABILITIES)).sum(axis=1)
    np.testing.assert_allclose(scores["CELoss"].numpy(), expected, rtol=1e-5)
    np.testing.assert_allclose(scores["loss"].numpy(), 2 * expected, rtol=1e-5)


def test_top_k_counts_each_sample_and_k_may_exceed_the_classes():
    scores = Scorer(3, CELossSettings(), topk=(1, 2, 5))({"logits": LOGITS}, LABELS)
    assert [scores[f"top{k}"].tolist() for k in (1, 2, 5)] == [[1, 0], [1, 1], [1, 1]]


def test_auxiliary_heads_add_to_the_loss():
    scores = Scorer(3, CELossSettings(), topk=())((LOGITS, LOGITS, LOGITS), LABELS)
    np.testing.assert_allclose(scores["loss"].numpy(), 1.6 * scores["CELoss"].numpy(), rtol=1e-5)


def test_output_of_another_width_is_an_error():
    with pytest.raises(ConfigError, match=r"\[batch, 4\], not \[2, 3\]"):
        Scorer(4, CELossSettings(), topk=())(LOGITS, LABELS)
