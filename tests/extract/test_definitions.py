import pytest

from shelftune.extract.records.definitions import definitions_of


@pytest.mark.parametrize(
    ("language", "code", "name"),
    [
        (
            "c",
            "/**\n High water.\n\n */\nint *peak(int h)\n{\n#ifdef X\n  return 0;\n#endif\n}",
            "peak",
        ),
        ("go", "// High water.\nfunc (t *Tide) Peak() int {\n\treturn 0\n}", "Peak"),
        (
            "rust",
            "/// High water.\n#[inline]\npub(crate) fn peak<T>(\n    t: T,\n) -> T {\n    t\n}",
            "peak",
        ),
        (
            "typescript",
            "/** High water. */\nexport const peak = async (t: T) => {\n  go();\n};",
            "peak",
        ),
        ("javascript", "// High water.\nexport default function peak() { return 0 }", "peak"),
        ("java", "// High water.\n@Entity\npublic final class Peak {\n  int hour;\n}", "Peak"),
        ("ruby", "# High water.\ndef peak\n  0\nend", "peak"),
        ("bash", "# High water.\npeak() {\n  echo 0\n}", "peak"),
        ("python", "# High water.\ndef peak():\n    print 'Python 2'", "peak"),
    ],
)
def test_a_definition_is_found_whole_with_its_comment(language, code, name):
    lines = ["setup(1);", "", *code.split("\n"), "", "finish(2);"]
    (found,) = definitions_of(lines, language)
    assert (found.name, found.doc) == (name, "High water.")
    assert "\n".join(lines[found.start : found.end]) == code


@pytest.mark.parametrize(
    ("language", "opening", "member", "closing"),
    [
        ("python", "class Tide:", "    def port{}(self):\n        return 'the height of it'", ""),
        ("java", "class Tide {", "  public int port{}() {{\n    return theHeightOfIt;\n  }}", "}"),
    ],
)
def test_a_long_class_is_split_into_its_members(language, opening, member, closing):
    code = "\n".join([opening, *(member.format(number) for number in range(80)), closing])
    names = [found.name for found in definitions_of(code.split("\n"), language)]
    assert names == ["Tide", *(f"Tide.port{number}" for number in range(80))]
