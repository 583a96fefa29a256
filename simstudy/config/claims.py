"""The forms of `rate`: a formula, a list of terms to sum, or either inside a bound."""

from __future__ import annotations

from simstudy.config import keys
from simstudy.config.tree import Node

# For each kind of claim, what an expectation comes to. One that is absent can never be met.
_MEANINGS = {
    "": {"holds": "matches", "violated": "miss", "slower": "slower", "faster": "faster"},
    "at_most": {"matches": "holds", "slower": "violated", "violated": "violated"},
    "at_least": {"matches": "holds", "faster": "violated", "violated": "violated"},
}


class Claim:
    def __init__(self, node: Node) -> None:
        self.bound = ""
        if isinstance(node.value, dict):
            if len(node.mapping(keys.BOUND)) != 1:
                raise node.error("give one of `at_most` and `at_least`, or the rate by itself.")
            [(self.bound, node)] = node.value.items()
        self.terms = {term.text(): term for term in node.items()}
        if len(self.terms) < len(node.items()):
            raise node.error("a term is repeated.")
        self.text, self.is_sum = " + ".join(self.terms), len(self.terms) > 1

    def expectation(self, word: str, node: Node | None) -> str:
        """Return the word in this claim's terms, so that one `expect` serves all of the losses."""
        meanings = _MEANINGS[self.bound]
        if node and word in ("slower", "faster") and word not in meanings:
            raise node.error(f"a {word} risk keeps a bound with `{self.bound}`; expect `holds`.")
        return meanings.get(word, word)
