#include "model/model.h"

#include <string.h>

#include "jpeg/jpeg.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

/* A model's "decoder" description names its coding, except for the first. */
static const struct {
    IsthmusCoding coding;
    const char *name, *default_tune;
    int (*load)(const Loading *loading, IsthmusModel *model);
} KINDS[] = {
    {ISTHMUS_CODING_PHOTO, "", "perceptual", isth_load_photo_model},
    {ISTHMUS_CODING_LOSSLESS, "lossless", "lossless", isth_load_lossless_model},
    {ISTHMUS_CODING_JPEG, "jpeg", "jpeg", isth_load_jpeg_model},
};

enum { KIND_COUNT = sizeof KINDS / sizeof *KINDS };

static int matches_label(const ModelFile *file, const char *key, const uint8_t digest[ID_BYTES]) {
    char text[ISTHMUS_ID_SIZE];
    isth_id_as_text(text, digest);
    const Json *claimed = isth_json_member(file->label, key, JSON_STRING);
    return claimed && !strcmp(claimed->text, text);
}

static int load(IsthmusModel *model, const Context *scratch, Bytes bytes) {
    ModelFile file;
    uint8_t checksum[ID_BYTES];
    if (!isth_read_label(scratch, bytes) || !isth_read_tensors(scratch, bytes, &file)) return 0;
    isth_model_digest(&file, 0, checksum);
    isth_model_digest(&file, 1, model->id);
    isth_id_as_text(model->id_text, model->id);
    if (CHECKSUM_FAILS(!matches_label(&file, "checksum", checksum)))
        return BAD_MODEL(scratch, "its checksum does not match");
    if (CHECKSUM_FAILS(!matches_label(&file, "id", model->id)))
        return BAD_MODEL(scratch, "its id does not match its contents");

    const Loading loading = {&model->handle.context, scratch, &file,
                             isth_read_description(scratch, &file, "decoder")};
    if (!loading.decoder) return 0;
    const Json *named = isth_json_member(loading.decoder, "coding", JSON_STRING);
    for (int i = 0; i < KIND_COUNT; i++)
        if (!strcmp(KINDS[i].name, named ? named->text : "")) {
            model->coding = KINDS[i].coding;
            model->tune = KINDS[i].default_tune;
            return KINDS[i].load(&loading, model);
        }
    return isth_fail(scratch, ISTHMUS_BAD_MODEL,
                     "the model file is for an unknown coding: it needs a newer Isthmus");
}

IsthmusStatus isthmus_model_open(IsthmusModel **result, const void *data, size_t size,
                                 const IsthmusSettings *settings, IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    IsthmusModel *model = *result = isth_open_handle(sizeof *model, settings, error);
    if (!model) return error->status;
    model->handle.budget.limit = 0; /* a model outlasts the calls that the limit is for */
    Pool pool;
    const Context scratch = scope_in(&model->handle.context, &pool);
    load(model, &scratch, (Bytes){data, size});
    isth_pool_empty(&pool);
    if (isth_finish(&model->handle, error) != ISTHMUS_OK) {
        isthmus_model_close(model);
        *result = NULL;
    }
    return error->status;
}

static const char *claimed_id(const Context *context, Bytes bytes) {
    const Json *id = isth_json_member(isth_read_label(context, bytes), "id", JSON_STRING);
    if (id && strlen(id->text) == ISTHMUS_ID_SIZE - 1) return id->text;
    BAD_MODEL(context, "it has no id");
    return NULL;
}

IsthmusStatus isthmus_model_read_id(char id[ISTHMUS_ID_SIZE], const void *data, size_t size,
                                    const IsthmusSettings *settings, IsthmusError *error) {
    Handle handle;
    const int is_started = isth_start(&handle, settings);
    handle.budget.limit = 0;
    const char *claimed = is_started ? claimed_id(&handle.context, (Bytes){data, size}) : NULL;
    strcpy(id, claimed ? claimed : "");
    isth_pool_empty(&handle.pool);
    return isth_finish(&handle, error);
}

/* A tune's models are named TUNE-N; a longer name is a variant, which is never a default. */
static int is_of_tune(const char *name, const char *tune) {
    const size_t length = strlen(tune);
    if (strncmp(name, tune, length) || strchr(name, '-') != name + length) return 0;
    return !strchr(name + length + 1, '-');
}

int isthmus_model_default(const char *tune, const IsthmusSettings *settings) {
    IsthmusSettings defaults;
    isthmus_default_settings(&defaults);
    if (!settings) settings = &defaults;
    int index = settings->model_count - 1;
    while (index >= 0 && !is_of_tune(settings->models[index].name, tune)) index--;
    return index;
}

/* By its tune, its name or its id. NULL, with nothing reported, if the settings have no such model. */
static const IsthmusModelFile *find_known(const Context *context, const char *key) {
    const IsthmusSettings *settings = context->settings;
    const int index = isthmus_model_default(key, settings);
    if (index >= 0) return settings->models + index;
    for (int i = settings->model_count - 1; i >= 0; i--) {
        const IsthmusModelFile *known = settings->models + i;
        char id[ISTHMUS_ID_SIZE];
        if (isthmus_model_read_id(id, known->file.data, known->file.size, settings, context->error)) break;
        if (!strcmp(key, id) || !strcmp(key, known->name)) return known;
    }
    return NULL;
}

static IsthmusModel *open_known(const Context *context, const char *key) {
    const IsthmusModelFile *known = find_known(context, key);
    IsthmusModel *model = NULL;
    if (known)
        isthmus_model_open(&model, known->file.data, known->file.size, context->settings, context->error);
    return model;
}

static int check_id(const Context *context, const IsthmusModel *model, const char *id) {
    if (!strcmp(id, model->id_text)) return 1;
    const IsthmusModelFile *needed = find_known(context, id);
    const IsthmusModelFile *given = has_failed(context) ? NULL : find_known(context, model->id_text);
    return isth_fail(context, ISTHMUS_BAD_MODEL, "the file needs model %s%s%s%s, not %s%s%s%s", id,
                     needed ? " (" : "", needed ? needed->name : "", needed ? ")" : "", model->id_text,
                     given ? " (" : "", given ? given->name : "", given ? ")" : "");
}

IsthmusStatus isthmus_model_check(const IsthmusModel *model, const char *id, const IsthmusSettings *settings,
                                  IsthmusError *error) {
    Handle handle;
    if (isth_start(&handle, settings)) check_id(&handle.context, model, id);
    return isth_finish(&handle, error);
}

IsthmusStatus isthmus_model_find(IsthmusModel **model, const char *key, const IsthmusSettings *settings,
                                 IsthmusError *error) {
    Handle handle;
    *model = isth_start(&handle, settings) ? open_known(&handle.context, key) : NULL;
    if (!*model) isth_fail(&handle.context, ISTHMUS_BAD_MODEL, "no model is known as '%s'", key);
    return isth_finish(&handle, error);
}

const IsthmusModel *isth_model_for_file(const Context *context, const Header *header,
                                        const IsthmusModel *given, IsthmusModel **opened) {
    char id[ISTHMUS_ID_SIZE];
    isth_id_as_text(id, header->model_id);
    if (!given) *opened = open_known(context, id);
    const IsthmusModel *model = given ? given : *opened;
    if (!model)
        isth_fail(context, ISTHMUS_BAD_MODEL,
                  "the file needs model %s, which this version of Isthmus does not ship; give the model file "
                  "that it was compressed with",
                  id);
    else if (check_id(context, model, id) && model->coding != header->coding)
        isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: it names a model of another coding");
    return has_failed(context) ? NULL : model;
}

const IsthmusModel *isth_model_for_coding(const Context *context, IsthmusCoding coding,
                                          const IsthmusModel *given, IsthmusModel **opened) {
    const char *tune = "";
    for (int i = 0; i < KIND_COUNT; i++)
        if (KINDS[i].coding == coding) tune = KINDS[i].default_tune;
    if (!given) *opened = open_known(context, tune);
    const IsthmusModel *model = given ? given : *opened;
    if (!model)
        isth_fail(context, ISTHMUS_BAD_MODEL, "there is no model for the tune '%s'", tune);
    else if (model->coding != coding)
        isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the model's tune is '%s', and this needs one like '%s'",
                  model->tune, tune);
    return has_failed(context) ? NULL : model;
}

const char *isthmus_model_id(const IsthmusModel *model) { return model->id_text; }

const char *isthmus_model_tune(const IsthmusModel *model) { return model->tune; }

void isthmus_model_close(IsthmusModel *model) { isth_close_handle((Handle *)model); }
