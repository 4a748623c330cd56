// Usage: read_with_qt IN OUT.png [WIDTH HEIGHT]. It prints the size that the reader promised.
#include <QImage>
#include <QImageReader>
#include <cstdio>
#include <cstdlib>

int main(int count, char **words) {
    QImageReader reader(words[1]);
    std::printf("%dx%d\n", reader.size().width(), reader.size().height());
    if (count == 5) reader.setScaledSize(QSize(std::atoi(words[3]), std::atoi(words[4])));
    const QImage image = reader.read();
    if (!image.isNull()) return image.save(words[2], "png", 90) ? 0 : 2;
    std::fprintf(stderr, "%s\n", qPrintable(reader.errorString()));
    return 1;
}
