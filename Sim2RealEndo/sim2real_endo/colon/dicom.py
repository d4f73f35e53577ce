def is_dicom(path):
    return False


def read_series(path, series):
    raise NotImplementedError
