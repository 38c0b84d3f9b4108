"""What the leader of a group works out: Kafka's cooperative sticky assignment, for one topic."""

from collections.abc import Collection, Mapping
from typing import NamedTuple


class Claim(NamedTuple):
    generation: int
    partitions: Collection[int]


def assign(partitions: int, claims: Mapping[str, Claim]) -> dict[str, list[int]]:
    """Even shares by member, with the fewest moves.

    A partition that must move goes to nobody yet. Its owner gives it up and joins again, which starts
    the round that hands it over.
    """
    oldest_first = sorted(claims, key=lambda member: claims[member].generation)
    owners = {number: member for member in oldest_first for number in claims[member].partitions}
    held = {member: [n for n in range(partitions) if owners.get(n) == member] for member in claims}
    free = [number for number in range(partitions) if number not in owners]
    share, larger_shares = divmod(partitions, len(claims))
    assigned = {}
    for rank, member in enumerate(sorted(claims, key=lambda member: (-len(held[member]), member))):
        size = share + (rank < larger_shares)
        kept = held[member][:size]
        assigned[member] = sorted(kept + free[: size - len(kept)])
        del free[: size - len(kept)]
    return assigned
