"""chips.tsv and chip_groups.tsv as C."""

from pathlib import Path

from register_sets import RegisterSets
from tablegen import Row, StringPool, c_array, c_string, c_struct, fail, read_tsv


def format_chip_row(
    name: str,
    code_name: str,
    members: dict[int, Row],
    sets: RegisterSets,
    register_set: int,
    grbm_gfx_index: int,
) -> str:
    rows = members.values()
    shared = set.intersection(*(set(filter(None, row["capabilities"].split(","))) for row in rows))
    capabilities = "|".join(f"PM4K_CAP_{name.upper()}" for name in sorted(shared)) or "0"
    topology = map(max, zip(*(map(int, row["topology"].split(",")) for row in rows)))
    return c_struct(
        c_string(name),
        c_string(code_name),
        f"{sum(1 << n for n in members):#x}U",
        capabilities,
        c_struct(*topology),
        hex(grbm_gfx_index),
        sets.generations.index(sets.rows[register_set].generation),
        register_set,
    )


def format_identities(chip: int, row: Row) -> list[str]:
    """Rows of `struct pm4k_chip_identity`: each is a range of numbers that mean this chip."""
    ranges = []
    for version in row["gc"].split():
        major, minor, revision = map(int, version.split("."))
        ranges.append(("GC_VERSION", [major << 16 | minor << 8 | revision]))
    for text in row["family"].split():
        family, _, span = text.partition(":")
        ranges.append(("FAMILY", [int(family) << 8 | int(end, 0) for end in span.split("-")]))
    ranges += [("PCI_ID", [int(end, 16) for end in span.split("-")]) for span in row["pci"].split()]
    return [c_struct(hex(ends[0]), hex(ends[-1]), f"PM4K_BY_{kind}", chip) for kind, ends in ranges]


def generate_chips(
    data: Path, sets: RegisterSets, pool: StringPool, grbm_gfx_index: list[int]
) -> list[str]:
    chips = read_tsv(data / "chips.tsv")
    groups = read_tsv(data / "chip_groups.tsv")
    if len(chips) > 64:
        fail(chips[64].location, "a pm4k_chip_set holds 64 chips")
    if [row["name"] for row in groups[: len(sets.generations)]] != sets.generations:
        fail(groups[0].location, "the generations must come first, in order")
    chip_sets = [sets.number(row["set"], row.location) for row in chips]
    rows = []
    aliases: dict[str, int] = {}
    topologies: dict[str, str] = {}
    for number, row in enumerate(chips + groups):
        if number < len(chips):
            members = [number]
        elif row["members"]:
            members = [aliases[name] for name in row["members"].split()]
        else:
            members = [
                chip
                for chip, chip_set in enumerate(chip_sets)
                if sets.rows[chip_set].generation == row["name"]
            ]
        register_set = (
            chip_sets[members[0]]
            if row.get("members", "single")
            else sets.parse(row["name"], row.location)[0]
        )
        rows.append(
            format_chip_row(
                row["name"],
                row.get("code_name", ""),
                {n: chips[n] for n in members},
                sets,
                register_set,
                grbm_gfx_index[register_set],
            )
        )
        for text in [row["name"], *row.get("code_name", "").split(), *row["other_names"].split()]:
            name, _, topology = text.partition(":")
            topologies[name] = c_struct(topology or 0)
            if aliases.setdefault(name, number) != number:
                fail(row.location, f"{name} already names another chip")
    return [
        f"static constexpr size_t single_chip_count = {len(chips)};\n"
        f"static constexpr size_t chip_count = {len(rows)};\n",
        c_array("static const struct pm4k_chip chips", rows),
        c_array(
            "static const struct pm4k_chip_alias chip_aliases",
            [c_struct(pool.add(name), chip, topologies[name]) for name, chip in aliases.items()]
            + ["{0,0,{0}}"],
        ),
        c_array(
            "static const struct pm4k_chip_identity chip_identities",
            [text for chip, row in enumerate(chips) for text in format_identities(chip, row)]
            + ["{0,0,0,0}"],
        ),
    ]
