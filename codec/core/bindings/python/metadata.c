/* IsthmusMetadata, as the tuple of its fields. */
#include "module.h"

int to_metadata(PyObject *fields, IsthmusMetadata *metadata, IsthmusNote **notes) {
    uint32_t *xy = metadata->chromaticity, *cicp = metadata->cicp;
    PyObject *pairs;
    if (!PyArg_ParseTuple(fields, "O&O&O&O!O&O&(I)(IIIIIIII)(IIII)(II)O&", to_bytes, &metadata->icc_profile,
                          to_bytes, &metadata->exif, to_bytes, &metadata->xmp, &PyTuple_Type, &pairs,
                          to_bytes, &metadata->digest, to_bytes, &metadata->origin, &metadata->gamma, xy,
                          xy + 1, xy + 2, xy + 3, xy + 4, xy + 5, xy + 6, xy + 7, cicp, cicp + 1, cicp + 2,
                          cicp + 3, metadata->density, metadata->density + 1, to_bytes, &metadata->gain_map))
        return 0;
    metadata->note_count = (size_t)PyTuple_Size(pairs);
    *notes = PyMem_Calloc(metadata->note_count, sizeof **notes);
    if (!*notes) return PyErr_NoMemory() != NULL;
    metadata->notes = *notes;
    for (size_t i = 0; i < metadata->note_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, (Py_ssize_t)i), "O&O&", to_bytes, &(*notes)[i].name,
                              to_bytes, &(*notes)[i].value))
            return 0;
    return 1;
}

PyObject *from_metadata(const IsthmusMetadata *metadata) {
    PyObject *notes = PyTuple_New((Py_ssize_t)metadata->note_count);
    for (size_t i = 0; notes && i < metadata->note_count; i++) {
        const IsthmusNote *note = metadata->notes + i;
        PyObject *pair = Py_BuildValue("NN", from_bytes(note->name), from_bytes(note->value));
        if (!pair || PyTuple_SetItem(notes, (Py_ssize_t)i, pair)) Py_CLEAR(notes);
    }
    const uint32_t *xy = metadata->chromaticity, *cicp = metadata->cicp;
    return Py_BuildValue("NNNNNN(I)(IIIIIIII)(IIII)(II)N", from_bytes(metadata->icc_profile),
                         from_bytes(metadata->exif), from_bytes(metadata->xmp), notes,
                         from_bytes(metadata->digest), from_bytes(metadata->origin), metadata->gamma, xy[0],
                         xy[1], xy[2], xy[3], xy[4], xy[5], xy[6], xy[7], cicp[0], cicp[1], cicp[2], cicp[3],
                         metadata->density[0], metadata->density[1], from_bytes(metadata->gain_map));
}
