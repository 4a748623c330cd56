/* Usage: read_with_gdk IN OUT.png. It loads as a viewer does, and prints the size that the file promised.
 * The profile follows in base64, since gdk-pixbuf fails to save one in a PNG. */
#include <gdk-pixbuf/gdk-pixbuf.h>

int main(int count, char **words) {
    int width = -1, height = -1;
    gdk_pixbuf_get_file_info(words[1], &width, &height);
    g_print("%dx%d\n", width, height);
    GError *error = NULL;
    GdkPixbuf *pixbuf = gdk_pixbuf_new_from_file(words[1], &error);
    if (!pixbuf) {
        g_printerr("%s\n", error->message);
        return 1;
    }
    const char *profile = gdk_pixbuf_get_option(pixbuf, "icc-profile");
    if (profile) g_print("%s\n", profile);
    return gdk_pixbuf_save(pixbuf, words[2], "png", NULL, NULL) ? 0 : 2;
}
