import json
import math
import re
import sys
import unicodedata

import pytest

from pydecode.data import LabeledVideoPaths, Segment

PAIRS = [("a/one clip.mp4", 3), ("b/two.AVI", 0)]
KINETICS = (
    "label,youtube_id,time_start,time_end,split,is_cc\n"
    '"petting animal (not cat)",-abc_DEF123,7,17,train,0\n'
    "air drumming,0123456789a,120.0,130.0,train,1\n"
    "zumba,zzzzzzzzzzz,0,10,train,0\n"
)


def pairs(paths):
    return [(path, info["label"]) for path, info in paths]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.fixture
def load(tmp_path):
    def load(text, name="list.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return LabeledVideoPaths.from_path(tmp_path / name, **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "a/one clip.mp4 3\nb/two.AVI 0",
        "\ufeffa/one clip.mp4 3\r\n\r\nb/two.AVI 0\r\n  \r\n",
        "a/one clip.mp4 3\rb/two.AVI 0\r",
        "  a/one clip.mp4   3 \nb/two.AVI\t0\n",
        '"a/one clip.mp4" 3\n\'b/two.AVI\' "0"\n',
        "path label\na/one clip.mp4 3\nb/two.AVI 0\n",
        "# made on 1 May\na/one clip.mp4 3\nb/two.AVI 0\n",
        "a/one clip.mp4 3\n# c.mp4 ant\n## from *.mp4 files\nb/two.AVI 0\n",
        '#notes\npath,label,caption\na/one clip.mp4,3,"one\n\n# two"\n#later\nb/two.AVI,0,"x"\n',
        "a/one clip.mp4::3\nb/two.AVI::0\n",
        "a/one clip.mp4,3\nb/two.AVI,0\n",
        "a/one clip.mp4, 3,\n,,\nb/two.AVI , 0,\n",
        "a/one clip.mp4\t3\nb/two.AVI\t0\n",
        'sep=;\n"a/one clip.mp4";"3"\n"b/two.AVI";"0"\n',
        "\ufeffVideo Path;Label\r\na/one clip.mp4;3\r\nb/two.AVI;0\r\n",
        "label,seconds,file\n3,1.5,a/one clip.mp4\n0,2,b/two.AVI\n",
        "Report,,\nMay 2024,,\n,,\nlabel,seconds,file\n3,1.5,a/one clip.mp4\n0,2,b/two.AVI\n",
        "Training set,\na/one clip.mp4,3\nb/two.AVI,0\n",
        ",Datei,Klasse\n0,a/one clip.mp4,3.0\n1,b/two.AVI,0.0\n",
    ],
)
def test_a_list_loads_however_it_was_saved(load, text):
    assert pairs(load(text)) == PAIRS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a, b;c.mp4 1\nd.mp4 2", [("a, b;c.mp4", 1), ("d.mp4", 2)]),
        ('"a,b.mp4",1\nc d;e.mp4,2', [("a,b.mp4", 1), ("c d;e.mp4", 2)]),
        ("#1 dive.avi 1\ntake 2.mp4", [("#1 dive.avi", 1), ("take 2.mp4", -1)]),
        ("frames/a 1\nframes/b c 2", [("frames/a", 1), ("frames/b c", 2)]),
        ("frames/a dog\nframes/b cat", [("frames/a", 1), ("frames/b", 0)]),
        ("frames/a,dog\nb.mp4,cat", [("frames/a", 1), ("b.mp4", 0)]),
        ("a 1\nb 2", [("a", 1), ("b", 2)]),
        ("a.mp4,high jump\nb.mp4,high\u00a0jump", [("a.mp4", 0), ("b.mp4", 0)]),
        ('a.mp4,"high\r\njump"\r\nb.mp4,high jump', [("a.mp4", 0), ("b.mp4", 0)]),
        ("label,path\n#dance,a.mp4\n# no,b.mp4\nrun,c.mp4", [("a.mp4", 0), ("c.mp4", 1)]),
        ("#12_dive.avi dive\nb.mp4 run", [("#12_dive.avi", 0), ("b.mp4", 1)]),
        ("a,1\nb,2", [("a", 1), ("b", 2)]),
        ("path\nä.mp4\nb.mp4", [("ä.mp4", -1), ("b.mp4", -1)]),
        ("a.mp4 walking the dog\nb.mp4 diving", [("a.mp4", 1), ("b.mp4", 0)]),
        ('a.mp4,"yes, loud"\nb.mp4,no\nc.mp4,', [("a.mp4", 1), ("b.mp4", 0), ("c.mp4", -1)]),
    ],
)
def test_awkward_paths_and_labels(load, text, expected):
    assert pairs(load(text)) == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a.mp4 1\n\nb.mp4 300 5", 3, "neither one whole number nor a name"),
        ("a.mp4 1\nb.mp4 0.5", 2, "neither one whole number nor a name"),
        ("frames/a 300 5", 1, "which number is the label"),
        ("a.mp4,1\nb,c.mp4,2", 2, "more than two columns"),
        ("a.mp4,1,2", 1, "more than two columns"),
        ("a.mp4,1\nb.mp4 2", 2, "the first line has ','"),
        ("a.mp4 1\nb.mp4, 2", 2, "part of the path"),
        ("a.mp4 1\nb.mp4,2", 2, "expected a video's path"),
        ("1,a.mp4\n2,b.mp4", 1, "part of the path"),
        ("a.mp4 1\nb.mp4 l\nc.mp4 2", 2, "all numbers or all names"),
        ('a.mp4,1\n"b.mp4,2', 2, "quotes do not pair up"),
        ('a.mp4,"cat\nb.mp4,dog"\nc.mp4,ant', 1, "quotes do not pair up"),
        ("a.mp4 cat\n#b.mp4 ant", 2, "whether this is a comment"),
        (KINETICS + "#zumba,zzzzzzzzzzz,0,10,train,0", 5, "whether this is a comment"),
        ("youtube_id,time_start,time_end\n#NAME?,0,10", 2, "not a YouTube id"),
        ("a.mp4,1\n,2", 2, "the path is empty"),
        ("Export 2024\na.mp4 1", 1, "other lines name video files"),
        ("My training set\na.mp4 1", 1, "expected a video's path"),
        ("path,start,end\na.mp4,1,2\nb.mp4,4,2", 3, "must end after it starts"),
        ("path,start,end\na.mp4,-1,2", 2, "the time '-1' is neither"),
        ("path,start,end\na.mp4,0:75,0:80", 2, "the time '0:75' is neither"),
        ("path,start,end\na.mp4,00:00:01:12,9", 2, "is neither seconds"),
        ('path,start,end\na.mp4,"1,200",1300', 2, "whether the time '1,200' has decimals"),
        ("path;start;end\na.mp4;1;2\nb.mp4;3;1.200", 3, "whether the time '1.200' has decimals"),
        ("path,start_frame,end_frame\na.mp4,1,2", 1, "in seconds or as clock times"),
        ("path,start,start_time\na.mp4,1,2", 1, "from 'start' and 'start_time'"),
        ("path,note,Note\na.mp4,x,y", 1, "two columns are named 'note'"),
        ('{"path": "a.mp4"}\n{"path": "b.mp4"', 2, "one JSON object on each line"),
        ('{"path": "a.mp4"}\n["b.mp4"]', 2, "one JSON object on each line"),
        ('{"path": "a.mp4"}\n{"label": 1}', 2, "the path is empty"),
        ('{"path": {"bytes": null}}', 1, "the path must be text"),
        ("one,two,label\na.mp4,b.mp4,2", 1, "which column has the paths"),
        ("path,label,label\na.mp4,1,2", 1, "two columns are named"),
        ("path,label\na.mp4,1\nb,c.mp4,2", 3, "3 columns, but 2 in the header"),
        (KINETICS + "zumba,#NAME?,0,10,train,0", 5, "not a YouTube id"),
        (KINETICS + "zumba,zzzzzzzzzzz,0:05,10,train,0", 5, "must be whole seconds"),
        (KINETICS + "zumba,zzzzzzzzzzz,1.200,1.210,train,0", 5, "must be whole seconds"),
        ("a.mp4;1\nb.mp4;1.000", 2, "neither one whole number nor a name"),
        ("a.mp4 1\nä.mp4 2".encode("latin-1"), 2, "not UTF-8"),
        ("a.mp4 1".encode("utf-16"), 1, "not UTF-8"),
    ],
)
def test_an_ambiguous_line_is_named(load, text, line, cause):
    with pytest.raises(ValueError, match=rf"list.csv, line {line}: .*{re.escape(cause)}"):
        load(text)


@pytest.mark.parametrize("text", ["", "\n\n", "path,label\n"])
def test_an_empty_list_is_refused(load, text):
    with pytest.raises(ValueError, match=r"list\.csv has no videos"):
        load(text)


def test_a_missing_list_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        LabeledVideoPaths.from_path(tmp_path / "absent.csv")


def test_the_prefix_spares_absolute_paths_and_urls(load):
    paths = load("a.mp4 0\n/b.mp4 1\ns3://bucket/c.mp4 2")
    paths.path_prefix = "root"
    assert pairs(paths) == [("root/a.mp4", 0), ("/b.mp4", 1), ("s3://bucket/c.mp4", 2)]


def test_classes_fix_the_numbers_of_a_list_that_lacks_some(load):
    train = load("a.mp4 run\nb.mp4 dive\nc.mp4 swim")
    assert train.class_to_idx == {"dive": 0, "run": 1, "swim": 2}
    assert pairs(load("d.mp4 swim", classes=train.class_to_idx)) == [("d.mp4", 2)]
    with pytest.raises(ValueError, match="line 2: 'fly' is not among the classes"):
        load("d.mp4 swim\ne.mp4 fly", classes=["swim"])


@pytest.mark.parametrize("delimiter", ",;\t")
def test_kinetics_videos_are_found_flat_or_by_class(load, tmp_path, delimiter):
    names = [
        "petting_animal_not_cat/-abc_DEF123_000007_000017.mp4",
        "air drumming/0123456789a_000120_000130.mp4",
        "zzzzzzzzzzz_000000_000010.mp4",
    ]
    touch(tmp_path, *names)
    paths = load(KINETICS.replace(",", delimiter))
    paths.path_prefix = tmp_path
    assert pairs(paths) == list(zip([str(tmp_path / n) for n in names], [1, 0, 2], strict=True))


def test_the_kinetics_test_set_has_no_labels(load):
    paths = load("youtube_id,time_start,time_end,split\n--6bJUbfpnQ,17,27,test\n")
    assert pairs(paths) == [("--6bJUbfpnQ_000017_000027.mp4", -1)]


def test_ucf101(load, tmp_path):
    train, test = "Archery/v_a.avi 1\r\nYoYo/v_y.avi 2\r\n", "YoYo/v_z.avi\r\n"
    assert pairs(load(test, "testlist01.txt")) == [("YoYo/v_z.avi", -1)]
    (tmp_path / "classInd.txt").write_bytes(b"1 Archery\r\n2 YoYo\r\n")
    assert pairs(load(train, "trainlist01.txt")) == [("Archery/v_a.avi", 1), ("YoYo/v_y.avi", 2)]
    assert pairs(load(test, "testlist01.txt")) == [("YoYo/v_z.avi", 2)]
    from_zero = load(train, "trainlist01.txt", classes=["Archery", "YoYo"])
    assert [label for _, label in pairs(from_zero)] == [0, 1]


def test_hmdb51(load, tmp_path):
    one = load("#1_a,b;(c).avi 1 \nb.avi 2 \nc.avi 0 \n", "brush_hair_test_split1.txt")
    assert pairs(one) == [("brush_hair/#1_a,b;(c).avi", "brush_hair")]
    load("d.avi 1 \ne.avi 2 \n", "wave_test_split1.txt")
    load("d.avi 2 \ne.avi 1 \n", "wave_test_split2.txt")
    assert pairs(LabeledVideoPaths.from_path(tmp_path)) == [*pairs(one), ("wave/d.avi", "wave")]
    test = LabeledVideoPaths.from_hmdb51(tmp_path, 2, "test", classes=["brush_hair", "wave"])
    assert pairs(test) == [("wave/d.avi", 1)]
    with pytest.raises(ValueError, match="line 2: the split must be 0, 1 or 2"):
        load("d.avi 1\ne.avi 7\n", "wave_test_split3.txt")


def test_class_folders(tmp_path, caplog):
    videos = {"b/x.MP4": 1, "b/y.webm": 1, "b/deep/z.Mkv": 1, "c/w.mov": 2}
    clutter = ["a/notes.txt", ".ipynb_checkpoints/v.mp4", "__MACOSX/b/x.mp4", "b/._x.MP4"]
    touch(tmp_path, *videos, *clutter, "stray.mp4")
    (tmp_path / "c" / "loop").symlink_to(tmp_path / "c")
    paths = LabeledVideoPaths.from_path(tmp_path)
    assert pairs(paths) == [(str(tmp_path / name), label) for name, label in videos.items()]
    assert paths.class_to_idx == {"a": 0, "b": 1, "c": 2}
    assert "stray.mp4" in caplog.text
    with pytest.raises(ValueError, match="the folder 'c' is not among the classes"):
        LabeledVideoPaths.from_path(tmp_path, classes=["b"])
    with pytest.raises(ValueError, match="has no class folders"):
        LabeledVideoPaths.from_path(tmp_path / "b" / "deep")


def test_a_list_at_a_url_is_refused_without_its_token():
    with pytest.raises(RuntimeError, match=r"train\.csv\?\.\.\..* must be local"):
        LabeledVideoPaths.from_path("memory://lists/train.csv?token=SECRET")


def test_a_hashtag_is_a_label(load):
    paths = load(KINETICS + "#dance,abcdefghijk,0,10,train,0\n")
    assert (len(paths), paths.class_to_idx["#dance"]) == (4, 0)


def test_a_hash_before_a_path_is_kept_with_a_warning_unless_the_file_is_there(
    load, tmp_path, caplog
):
    touch(tmp_path, "#b.mp4")
    assert len(load("a.mp4 1\n#b.mp4 2")) == 2
    assert not caplog.text
    assert len(load("a.mp4 1\n#c.mp4 2")) == 2
    assert 'line 2: took "#" for part of a path' in caplog.text


def test_unicode_forms_of_a_name_are_one_class(load, tmp_path):
    typed, from_macos = (unicodedata.normalize(form, "plié") for form in ("NFC", "NFD"))
    paths = load(f"a.mp4,{from_macos}\nb.mp4,{typed}\nc.mp4,run")
    assert (paths.class_to_idx, [n for _, n in pairs(paths)]) == ({typed: 0, "run": 1}, [0, 0, 1])
    touch(tmp_path, f"set/{from_macos}/a.mp4")
    folders = LabeledVideoPaths.from_path(tmp_path / "set", classes=["run", typed])
    assert [label for _, label in pairs(folders)] == [1]


def test_names_that_differ_in_case_are_two_classes_with_a_warning(load, caplog):
    assert load("a.mp4,Run\nb.mp4,run").class_to_idx == {"Run": 0, "run": 1}
    assert "'Run' and 'run' are two classes" in caplog.text


SEGMENTS = [
    (Segment("a.mp4", 2, 62.5), {"label": 1, "caption": "a cat, sitting", "weight": 0.5}),
    (Segment("a.mp4", 3600), {"label": 0, "caption": "", "weight": 2.0}),
    ("b.mp4", {"label": -1, "caption": "7", "weight": 1.0}),
]
RECORDS = [
    {"video": "a.mp4", "label": "sit", "start": 2, "end": 62.5, "caption": "a cat, sitting"},
    {"video": "a.mp4", "label": "run", "start": 3600},
    {"video": "b.mp4", "caption": "7"},
]


@pytest.mark.parametrize(
    "text",
    [
        'path,label,start,end,caption,weight\na.mp4,sit,2,62.5,"a cat, sitting",0.5\n'
        "a.mp4,run,3600,,,2\nb.mp4,,,,7,1",
        "Video list;;\n;;\nFile;Class;Start (s);End (s);Caption;WEIGHT\n"
        "a.mp4;sit;2,000;62,500;a cat, sitting;0,5\na.mp4;run;3600;;;2\n;;;;;\nb.mp4;;;;7;1",
        "weight\tcaption\tstart_timestamp\tstop_timestamp\tlabel\tvideo\n"
        ".5\ta cat, sitting\t0:02\t00:01:02.500\tsit\ta.mp4\n"
        "2\t\t1:00:00\t\trun\ta.mp4\n1\t7\t\t\t\tb.mp4",
        "path|label|start_ms|end_ms|caption|weight\na.mp4|sit|2000|62500|a cat, sitting|0.5\n"
        "a.mp4|run|3600000|||2\nb.mp4||||7|1",
    ],
)
def test_spans_and_other_columns_load_however_they_were_saved(load, text):
    assert list(load(text)) == SEGMENTS


def test_json_lines_and_parquet(load, tmp_path, monkeypatch):
    records = [row | {"weight": weight} for row, weight in zip(RECORDS, (0.5, 2, 1), strict=True)]
    assert list(load("\n\n".join(map(json.dumps, records)), "list.jsonl")) == SEGMENTS
    pyarrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "list.parquet")
    assert list(LabeledVideoPaths.from_path(tmp_path / "list.parquet")) == SEGMENTS
    with pytest.raises(RuntimeError, match=r"text\.parquet.*Parquet"):
        load("a.mp4 1", "text.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r"list\.parquet needs pyarrow"):
        LabeledVideoPaths.from_path(tmp_path / "list.parquet")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("video,caption\na.mp4,a cat sits", ("a.mp4", {"caption": "a cat sits"})),
        ("path,one,id\na.mp4,1,007", ("a.mp4", {"one": 1, "id": "007"})),
        ("path,video,audio\na.mp4,x,y", ("a.mp4", {"video_column": "x", "audio_column": "y"})),
        ("path,start,duration\na.mp4,1,2", (Segment("a.mp4", 1, 3), {"duration": 2})),
        ("path end\na.mp4 2", (Segment("a.mp4", 0, 2), {})),
        ("path,time_start,time_end\nx_000007_000017.mp4,7,17", ("x_000007_000017.mp4", {})),
        ('{"path": "a.mp4", "Tags": ["x", "y"]}', ("a.mp4", {"Tags": ["x", "y"]})),
    ],
)
def test_only_a_column_of_labels_gives_classes(load, text, expected):
    paths = load(text)
    path, others = expected
    assert (list(paths), paths.class_to_idx) == ([(path, {"label": -1, **others})], {})


def test_a_missing_number_is_nan(load):
    assert math.isnan(load("path,score\na.mp4,1\nb.mp4,")[1][1]["score"])


def test_the_prefix_reaches_segments(load):
    paths = load("path,start,end\na.mp4,1,2")
    paths.path_prefix = "root"
    assert paths[0][0] == Segment("root/a.mp4", 1, 2)


def test_class_folders_may_hold_folders_of_images(tmp_path):
    frames = ["a/one/1.jpg", "a/one/2.jpg", "b/deep/two/img_01.PNG", "b/deep/two/img_02.PNG"]
    extracted = ["b/v1/1.jpg", "b/v1/2.jpg", "b/thumbs/v1.jpg", "b/thumbs/v2.jpg"]
    others = ["a/cover1.jpg", "a/cover2.jpg", "a/art/logo.png", "a/art/banner.png"]
    touch(tmp_path, *frames, *extracted, *others, "b/v1.mp4")
    expected = {"a/one": 0, "b/v1.mp4": 1, "b/deep/two": 1}
    found = pairs(LabeledVideoPaths.from_path(tmp_path))
    assert found == [(str(tmp_path / name), label) for name, label in expected.items()]
