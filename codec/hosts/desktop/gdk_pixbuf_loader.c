/* The loader for gdk-pixbuf, which GTK's viewers and gdk-pixbuf-thumbnailer use. */
#define GDK_PIXBUF_ENABLE_BACKEND
#include <gdk-pixbuf/gdk-pixbuf.h>
#include <stdlib.h>

#include "colour.h"
#include "view.h"

typedef struct {
    GdkPixbufModuleSizeFunc choose_size;
    GdkPixbufModulePreparedFunc prepared;
    GdkPixbufModuleUpdatedFunc updated;
    gpointer host;

    GByteArray *file;
    IsthmusInfo info;  /* zeros until the header has come */
    int width, height; /* as the host chose them */
    gboolean has_failed;
} Load;

static gboolean report(const IsthmusError *cause, GError **error) {
    GdkPixbufError code = GDK_PIXBUF_ERROR_CORRUPT_IMAGE;
    if (cause->status == ISTHMUS_UNSUPPORTED || cause->status == ISTHMUS_BAD_MODEL)
        code = GDK_PIXBUF_ERROR_UNKNOWN_TYPE;
    if (cause->status == ISTHMUS_OVER_LIMIT || cause->status == ISTHMUS_OUT_OF_MEMORY)
        code = GDK_PIXBUF_ERROR_INSUFFICIENT_MEMORY;
    g_set_error_literal(error, GDK_PIXBUF_ERROR, (gint)code, cause->message);
    return FALSE;
}

/* Turning and scaling give NULL when memory runs out. */
static GdkPixbuf *checked(GdkPixbuf *pixbuf, GError **error) {
    if (!pixbuf) report(&(IsthmusError){ISTHMUS_OUT_OF_MEMORY, "there is no memory for the picture"}, error);
    return pixbuf;
}

static IsthmusBytes bytes_of(const Load *load) { return (IsthmusBytes){load->file->data, load->file->len}; }

static gboolean measure(Load *load, GError **error) {
    IsthmusError cause;
    if (!view_measure(&load->info, bytes_of(load), &cause)) return report(&cause, error);
    load->width = load->info.width;
    load->height = load->info.height;
    if (load->choose_size) load->choose_size(&load->width, &load->height, load->host);
    if (load->width > 0 && load->height > 0) return TRUE;
    /* This is how gdk_pixbuf_get_file_info stops a loader. */
    g_set_error_literal(error, GDK_PIXBUF_ERROR, GDK_PIXBUF_ERROR_FAILED, "the size asked for is empty");
    return FALSE;
}

/* The size was chosen for the upright picture, and the JPEG may lie on its side. */
static void choose_jpeg_size(GdkPixbufLoader *loader, int width, int height, const Load *load) {
    if (width == load->info.width)
        gdk_pixbuf_loader_set_size(loader, load->width, load->height);
    else
        gdk_pixbuf_loader_set_size(loader, load->height, load->width);
}

static GdkPixbuf *from_jpeg(Load *load, IsthmusBytes jpeg, GError **error) {
    g_autoptr(GdkPixbufLoader) loader = gdk_pixbuf_loader_new_with_type("jpeg", error);
    if (!loader) return NULL;
    g_signal_connect(loader, "size-prepared", G_CALLBACK(choose_jpeg_size), load);
    if (!gdk_pixbuf_loader_write(loader, jpeg.data, jpeg.size, error)) return NULL; /* which closes it */
    if (!gdk_pixbuf_loader_close(loader, error)) return NULL;
    GdkPixbuf *stored = gdk_pixbuf_loader_get_pixbuf(loader);
    if (!stored) {
        report(&(IsthmusError){ISTHMUS_DAMAGED, "the stored JPEG holds no picture"}, error);
        return NULL;
    }
    GdkPixbuf *upright = checked(gdk_pixbuf_apply_embedded_orientation(stored), error);
    if (!upright) return NULL;
    gdk_pixbuf_copy_options(stored, upright);
    gdk_pixbuf_remove_option(upright, "orientation");
    return upright;
}

static void free_samples(guchar *samples, gpointer unused) { free(samples); }

static GdkPixbuf *from_samples(View *view) {
    IsthmusPicture *picture = &view->picture;
    GdkPixbuf *pixbuf =
        gdk_pixbuf_new_from_data(g_steal_pointer(&picture->samples), GDK_COLORSPACE_RGB, view->has_alpha, 8,
                                 picture->width, picture->height, (int)picture->stride, free_samples, NULL);
    if (view->profile.size) {
        g_autofree char *text = g_base64_encode(view->profile.data, view->profile.size);
        gdk_pixbuf_set_option(pixbuf, "icc-profile", text);
    }
    return pixbuf;
}

static GdkPixbuf *decode(Load *load, GError **error) {
    View view;
    IsthmusError cause;
    GdkPixbuf *pixbuf = NULL;
    if (view_open(&view, bytes_of(load), (ViewRequest){.width = load->width, .height = load->height}, &cause))
        pixbuf = view.jpeg.size ? from_jpeg(load, view.jpeg, error) : from_samples(&view);
    else
        report(&cause, error);
    view_close(&view);
    return pixbuf;
}

static GdkPixbuf *resized(GdkPixbuf *pixbuf, int width, int height, GError **error) {
    if (gdk_pixbuf_get_width(pixbuf) == width && gdk_pixbuf_get_height(pixbuf) == height)
        return g_object_ref(pixbuf);
    GdkPixbuf *result = checked(gdk_pixbuf_scale_simple(pixbuf, width, height, GDK_INTERP_BILINEAR), error);
    if (result) gdk_pixbuf_copy_options(pixbuf, result);
    return result;
}

static void apply_profile(GdkPixbuf *pixbuf) {
    const char *text = gdk_pixbuf_get_option(pixbuf, "icc-profile");
    if (!text) return;
    gsize size;
    g_autofree guchar *profile = g_base64_decode(text, &size);
    const IsthmusPicture picture = {.samples = gdk_pixbuf_get_pixels(pixbuf),
                                    .width = gdk_pixbuf_get_width(pixbuf),
                                    .height = gdk_pixbuf_get_height(pixbuf),
                                    .channels = gdk_pixbuf_get_n_channels(pixbuf),
                                    .maximum = 255,
                                    .stride = gdk_pixbuf_get_rowstride(pixbuf)};
    if (colour_to_srgb(&picture, (IsthmusBytes){profile, size}))
        gdk_pixbuf_remove_option(pixbuf, "icc-profile");
}

static gboolean finish(Load *load, GError **error) {
    if (!load->info.size && !measure(load, error)) return FALSE;
    g_autoptr(GdkPixbuf) decoded = decode(load, error);
    if (!decoded) return FALSE;
    g_autoptr(GdkPixbuf) pixbuf = resized(decoded, load->width, load->height, error);
    if (!pixbuf) return FALSE;
    /* Thumbnailers and file choosers, which ask for a size, ignore a profile. */
    if (load->width != load->info.width || load->height != load->info.height) apply_profile(pixbuf);
    if (load->prepared) load->prepared(pixbuf, NULL, load->host);
    if (load->updated) load->updated(pixbuf, 0, 0, load->width, load->height, load->host);
    return TRUE;
}

static gboolean append(Load *load, const guchar *data, guint size, GError **error) {
    g_byte_array_append(load->file, data, size);
    if (load->file->len < ISTHMUS_MAX_HEADER_BYTES) return TRUE;
    if (!load->info.size && !measure(load, error)) return FALSE;
    if (load->file->len <= load->info.size) return TRUE;
    return report(&(IsthmusError){ISTHMUS_DAMAGED, "the file is damaged: it goes on after its end"}, error);
}

static gpointer begin_load(GdkPixbufModuleSizeFunc choose_size, GdkPixbufModulePreparedFunc prepared,
                           GdkPixbufModuleUpdatedFunc updated, gpointer host, GError **error) {
    Load *load = g_new(Load, 1);
    *load = (Load){.choose_size = choose_size,
                   .prepared = prepared,
                   .updated = updated,
                   .host = host,
                   .file = g_byte_array_new()};
    return load;
}

static gboolean load_increment(gpointer context, const guchar *data, guint size, GError **error) {
    Load *load = context;
    load->has_failed = !append(load, data, size, error);
    return !load->has_failed;
}

/* The host calls this after a failure too, which has been reported already. */
static gboolean stop_load(gpointer context, GError **error) {
    Load *load = context;
    const gboolean is_done = load->has_failed ? TRUE : finish(load, error);
    g_byte_array_unref(load->file);
    g_free(load);
    return is_done;
}

__attribute__((visibility("default"))) void fill_vtable(GdkPixbufModule *module) {
    module->begin_load = begin_load;
    module->load_increment = load_increment;
    module->stop_load = stop_load;
}

__attribute__((visibility("default"))) void fill_info(GdkPixbufFormat *format) {
    static GdkPixbufModulePattern signature[] = {{"\x89IST", NULL, 100}, {NULL, NULL, 0}};
    static char *media_types[] = {"image/x-isthmus", NULL};
    static char *extensions[] = {"isth", NULL};
    format->name = "isthmus";
    format->description = "Isthmus";
    format->signature = signature;
    format->mime_types = media_types;
    format->extensions = extensions;
    format->flags = GDK_PIXBUF_FORMAT_THREADSAFE;
    format->license = "Apache-2.0";
}
