from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from approvals.ledger import merkle

# The leaves and root that Certificate Transparency implementations test with.
CT_LEAVES = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
CT_ROOT = "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"
ENTRIES = [b"%d" % number for number in range(70)]


def root_by_definition(entries):
    if len(entries) == 1:
        return sha256(b"\0" + entries[0]).digest()
    half = max(2**power for power in range(8) if 2**power < len(entries))
    return sha256(b"\1" + root_by_definition(entries[:half]) + root_by_definition(entries[half:])).digest()


def hashes(spans):
    return [root_by_definition(ENTRIES[start:end]) for start, end in spans]


def test_the_root_is_that_of_certificate_transparency():
    tree = merkle.Frontier()
    for leaf in CT_LEAVES:
        tree.add(merkle.leaf_hash(bytes.fromhex(leaf)))
    assert tree.root().hex() == CT_ROOT


def test_the_frontier_gives_the_defined_root_at_every_size():
    tree = merkle.Frontier()
    for size, entry in enumerate(ENTRIES, 1):
        tree.add(merkle.leaf_hash(entry))
        assert tree.root() == root_by_definition(ENTRIES[:size])


def test_proofs_are_those_of_the_example_in_rfc_6962():
    assert merkle.inclusion_path(0, 7) == [(1, 2), (2, 4), (4, 7)]
    assert merkle.inclusion_path(6, 7) == [(4, 6), (0, 4)]
    assert merkle.consistency_path(3, 7) == [(2, 3), (3, 4), (0, 2), (4, 7)]
    assert merkle.consistency_path(4, 7) == [(4, 7)]
    assert merkle.consistency_path(6, 7) == [(4, 6), (6, 7), (0, 4)]


sizes = st.integers(1, len(ENTRIES)).flatmap(lambda size: st.tuples(st.integers(1, size), st.just(size)))


@given(sizes)
def test_an_inclusion_proof_holds_for_its_own_leaf_and_place_alone(pair):
    index, size = pair[0] - 1, pair[1]
    root, leaf = root_by_definition(ENTRIES[:size]), merkle.leaf_hash(ENTRIES[index])
    proof = hashes(merkle.inclusion_path(index, size))
    assert merkle.includes(root, size, index, leaf, proof)
    assert not merkle.includes(root, size, index, merkle.leaf_hash(b"other"), proof)
    assert not merkle.includes(root, size, index + 1, leaf, proof)
    assert not merkle.includes(root, size, index, leaf, [*proof, leaf])


@given(sizes)
def test_a_consistency_proof_holds_for_the_true_past_alone(pair):
    old_size, size = pair
    root, old_root = root_by_definition(ENTRIES[:size]), root_by_definition(ENTRIES[:old_size])
    proof = hashes(merkle.consistency_path(old_size, size))
    assert merkle.extends(root, size, old_root, old_size, proof)
    assert not merkle.extends(root, size, root_by_definition([b"other", *ENTRIES[1:old_size]]), old_size, proof)
    assert not merkle.extends(root[::-1], size, old_root, old_size, proof)
