import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isa import InputError
from sqtt import Kind, decode
from sqtt.launch import TracedLaunch, find_launches
from sqtt.layout import Place, layout_of
from sqtt.tokens import decode_pieces, select
from sqtt.writer import EVENT, TraceWriter, retimed
from tests.sqtt.traces import GFX11_HEADER, GFX12_HEADER, event, stream_of, without_time_tokens

generations = st.sampled_from([11, 12])
FILLER = (Kind.HEADER, Kind.TIME, Kind.MISC, Kind.TIMESTAMP, Kind.NOP)


def written(generation, *chunks, **options):
    writer = TraceWriter(generation, **options)
    for chunk in chunks:
        writer.write(chunk)
    return writer.finish()[0]


@pytest.mark.parametrize("generation", [11, 12])
def test_no_two_tokens_or_fields_share_bits(generation):
    formats = layout_of(generation).formats.values()
    assert not any(a is not b and a.prefix.endswith(b.prefix) for a in formats for b in formats)
    for token in formats:
        bits = [bit for field in token.fields.values() for bit in range(field.low, field.high + 1)]
        assert len(set(bits)) == len(bits)
        assert set(bits) <= set(range(len(token.prefix), token.size))


def test_fields_of_each_generation():
    old = decode(stream_of(GFX11_HEADER, (0b010 | 5 << 4 | 9 << 8 | 41 << 13, 20)))[1]
    new = decode(stream_of(GFX12_HEADER, (0b010 | 5 << 3 | 9 << 7 | 141 << 12, 20)))[1]
    assert (old.kind, old.cycle, old.fields["slot"], old.fields["op"]) == (Kind.INST, 5, 9, 41)
    assert (new.kind, new.cycle, new.fields["slot"], new.fields["op"]) == (Kind.INST, 5, 9, 141)
    assert str(old).split() == ["5", "INST", "second_half=0", "slot=9", "op=41"]


def test_new_pc_is_64_bits_on_gfx11_and_72_on_gfx12():
    valu = (0b011 | 1 << 3, 12)
    assert decode(stream_of(GFX11_HEADER, (0x21 | 77 << 16, 64), valu))[2].kind == Kind.VALUINST
    tokens = decode(stream_of(GFX12_HEADER, (0x21 | 77 << 16 | 1 << 71, 72), valu))
    assert (tokens[1].fields["pc"], tokens[1].fields["error"], tokens[2].kind) == (77, 1, Kind.VALUINST)


def test_time_bias_and_realtime_marks():
    stream = stream_of(GFX11_HEADER, (0b1000 | 3 << 4, 8), (1 | 1 << 9 | 999 << 12, 48), (1 | 1000 << 12, 48))
    assert decode(stream).cycle[1:4].tolist() == [7, 7, 1007]
    assert decode(stream, time_bias=8).cycle[1:4].tolist() == [11, 11, 1011]


@given(st.sampled_from([GFX11_HEADER, GFX12_HEADER]), st.binary(max_size=200))
def test_any_bytes_after_a_header_encode_back(header, rest):
    stream = stream_of(header)[:8] + rest
    assert decode(stream).encode() == stream


def test_a_long_stream_is_counted_first(monkeypatch):
    stream = stream_of(GFX11_HEADER, *[(0b011 | 1 << 3, 12)] * 5)
    assert decode(stream).counts() == {"HEADER": 1, "VALUINST": 5, "NOP": 33}
    monkeypatch.setattr("sqtt.tokens.MAX_TOKENS", 38)
    with pytest.raises(InputError, match="more tokens than the limit of 38"):
        decode(stream)


def test_a_stream_of_another_family_is_refused():
    with pytest.raises(InputError, match="not an SQTT stream of gfx11 or gfx12"):
        decode(stream_of((0x11 | 4 << 13, 64)))


@pytest.mark.parametrize(
    ("kind", "gap", "carrier"),
    [
        (Kind.ALUEXEC, 3, None),
        (Kind.ALUEXEC, 4, Kind.TIME),
        (Kind.VALUINST, 7, None),
        (Kind.VALUINST, 8, Kind.TIME),
        (Kind.VALUINST, 19, Kind.TIME),
        (Kind.VALUINST, 20, Kind.MISC),
        (Kind.VALUINST, 511, Kind.MISC),
        (Kind.VALUINST, 512, Kind.TIMESTAMP),
    ],
)
@pytest.mark.parametrize("generation", [11, 12])
def test_a_time_token_carries_the_whole_gap(generation, kind, gap, carrier):
    tokens = [token for token in decode(written(generation, event(gap, kind))) if token.kind != Kind.NOP][1:]
    assert [(token.kind, token.cycle) for token in tokens] == [(each, gap) for each in (carrier, kind) if each]
    assert tokens[-1].fields["delta"] == (0 if carrier else gap)


_VALUES = {
    Kind.INST: ("op", 127),
    Kind.IMMEDIATE: ("mask", 0xFFFF),
    Kind.WAVE_READY: ("mask", 0xFFFF),
    Kind.ALUEXEC: ("source", 3),
    Kind.VMEMEXEC: ("source", 3),
    Kind.NEW_PC: ("pc", 2**46 - 1),
    Kind.VALUINST: (None, 0),
    Kind.IMM_ONE: (None, 0),
    Kind.WAVE_START: (None, 0),
    Kind.WAVE_END: (None, 0),
}


@st.composite
def timed_events(draw):
    events, cycle = [], 0
    for kind in draw(st.lists(st.sampled_from(list(_VALUES)), min_size=1, max_size=30)):
        cycle += draw(st.integers(1, 24) | st.integers(500, 520) | st.integers(1, 2**38))
        limits = {"slot": 15, "sa": 1, "wgp": 7, "simd": 3, "second_half": 1, "value": _VALUES[kind][1]}
        events.append(event(cycle, kind, **{name: draw(st.integers(0, limit)) for name, limit in limits.items()}))
    return np.concatenate(events, dtype=EVENT)


@given(generations, timed_events())
def test_events_come_back_with_every_field(generation, events):
    tokens = [token for token in decode(written(generation, events[::-1])) if token.kind not in FILLER]
    assert [(token.cycle, token.kind) for token in tokens] == events[["cycle", "kind"]].tolist()
    for token, source in zip(tokens, events, strict=True):
        for name in token.fields.keys() & {"slot", "sa", "wgp", "simd", "second_half"}:
            assert token.fields[name] == source[name]
        assert token.fields.get(_VALUES[token.kind][0], 0) == source["value"]


@given(generations, timed_events(), st.integers(0, 30))
def test_chunks_give_the_same_bytes(generation, events, cut):
    writer, cut = TraceWriter(generation), min(cut, len(events) - 1)
    writer.write(np.delete(events, cut), until=events["cycle"][cut])
    writer.write(events[cut : cut + 1])
    assert writer.finish()[0] == written(generation, events)


def test_more_events_than_the_buffer_holds():
    events = np.zeros(300_000, EVENT)
    events["kind"], events["cycle"] = Kind.VALUINST, 9 * np.arange(len(events))
    assert np.array_equal(decode(written(11, events)).of(Kind.VALUINST).cycle, events["cycle"])


def test_an_event_in_the_past_is_a_fault():
    with pytest.raises(ValueError, match="VALUINST at cycle 5 comes after"):
        written(11, event(9, Kind.VALUINST), event(5, Kind.VALUINST))


@pytest.mark.parametrize("generation", [11, 12])
def test_header_launch_and_exclusion(generation):
    launch = TracedLaunch(
        0x7F12_3456_7800, (5, 6, 7), (8, 4, 2), 64, rsrc1=0x11, rsrc2=2 << 15 | 4, lds_bytes=1024, cycle=30
    )
    events = np.concatenate([event(40, Kind.ALUEXEC), event(41, Kind.VALUINST)], dtype=EVENT)
    tokens = decode(written(generation, events, launch=launch, traced=Place(1, 2, 3), exclude=[Kind.ALUEXEC]))
    assert (tokens.generation, tokens.traced) == (generation, (1, 2, 3))
    assert [each.launch for each in find_launches(tokens)] == [launch]
    assert tokens.counts()["VALUINST"] == 1
    assert "ALUEXEC" not in tokens.counts()


@pytest.mark.parametrize("piece_bytes", [1, 5, 4096])
@pytest.mark.parametrize("extension", [(), ((0b10100011, 8),)])
def test_gfx12_wave_start_ext_has_40_or_48_bits(extension, piece_bytes):
    start, end = (0b11100 | 5 << 15, 40), (0b10101 | 2 << 5 | 5 << 15, 20)
    stream = stream_of(GFX12_HEADER, start, *extension, (0b010 | 1 << 3 | 5 << 7, 20), end)
    tokens = select(decode_pieces(stream, piece_bytes=piece_bytes), *set(Kind) - {Kind.NOP, Kind.HEADER})
    expected = [(Kind.WAVE_START_EXT, 0, 5), (Kind.INST, 1, 5), (Kind.WAVE_END, 3, 5)]
    assert [(token.kind, token.cycle, token.fields["slot"]) for token in tokens] == expected
    assert decode(stream).encode() == stream
    kept = without_time_tokens(decode(stream))
    kept = kept.take(kept.kind != Kind.INST)  # so that a token whose first bit is set follows
    assert without_time_tokens(decode(retimed(kept))).kind.tolist() == kept.kind.tolist()
