/* Headers, parts and metadata, of whole and partial files. Checksums pass in a fuzzing build. */
#include "check.h"

static void check_message(const IsthmusError *error) {
    CHECK(error->status && *error->message);
    for (const char *letter = error->message; *letter; letter++) CHECK(*letter >= ' ' && *letter <= '~');
}

static void try_file(const uint8_t *data, size_t size, int flags) {
    IsthmusDecoder *decoder, *again;
    IsthmusInfo header;
    IsthmusMetadata metadata;
    IsthmusPicture picture;
    IsthmusBytes stripped;
    IsthmusError error;
    if (isthmus_decoder_open(&decoder, data, size, flags, NULL, &error)) {
        check_message(&error);
        return;
    }
    const IsthmusInfo *info = isthmus_decoder_info(decoder);
    CHECK(!isthmus_read_header(&header, data,
                               size < ISTHMUS_MAX_HEADER_BYTES ? size : ISTHMUS_MAX_HEADER_BYTES, NULL));
    CHECK(header.size == info->size &&
          (flags ? size <= info->size : size == info->size && info->finest_scale == 1));
    if (isthmus_decoder_metadata(decoder, &metadata, &error))
        check_message(&error);
    else
        CHECK(metadata.icc_profile.size == info->icc_size && metadata.xmp.size == info->xmp_size &&
              metadata.gain_map.size == info->gain_map_size);
    if (isthmus_decoder_picture(decoder, 4, &picture, &error)) check_message(&error);
    if (!isthmus_strip(decoder, &stripped, NULL)) {
        CHECK(!isthmus_decoder_open(&again, stripped.data, stripped.size, 0, NULL, NULL));
        CHECK(!isthmus_decoder_info(again)->exif_size &&
              isthmus_decoder_info(again)->icc_size == info->icc_size &&
              isthmus_decoder_info(again)->gain_map_size == info->gain_map_size);
        isthmus_decoder_close(again);
    }
    isthmus_decoder_close(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_file(data, size, 0);
    try_file(data, size, ISTHMUS_PARTIAL);
    return 0;
}
