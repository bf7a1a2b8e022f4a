def filter_table(
    interpolation: str,
    whole: int,
    part: range,
    resized: int,
    window: range,
    mirror: bool,
    shift: int,
    field: int,
    alignment: int,
) -> tuple[bytearray, int, int, int, int]: ...
