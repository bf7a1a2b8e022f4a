from tests.corpus import read_counter


def shown(clip):
    """The numbers that a (C, T, H, W) clip's frames show."""
    return [read_counter(frame) for frame in clip.permute(1, 2, 3, 0).numpy()]


def summary(sample):
    """As a transform or a collate_fn: the video, and the first frame of its clip."""
    return sample["video_index"], shown(sample["video"][:, :1])[0]
