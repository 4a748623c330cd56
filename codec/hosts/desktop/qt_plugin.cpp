// The image plugin for Qt 6, which QImageReader and so every Qt viewer uses.
#include <QBuffer>
#include <QColorSpace>
#include <QImage>
#include <QImageIOPlugin>
#include <QImageReader>
#include <QLoggingCategory>
#include <QScopeGuard>
#include <QVariant>
#include <cstdlib>

#include "colour.h"
#include "view.h"

namespace {

Q_LOGGING_CATEGORY(category, "qt.imageformats.isthmus")

IsthmusBytes bytes_of(const QByteArray &array) {
    return {reinterpret_cast<const uint8_t *>(array.constData()), size_t(array.size())};
}

QByteArray array_of(IsthmusBytes bytes) {
    return QByteArray(reinterpret_cast<const char *>(bytes.data), qsizetype(bytes.size));
}

bool is_isthmus(QIODevice *device) { return device && device->isReadable() && device->peek(4) == "\x89IST"; }

// Qt has no way to pass a cause to the reader's caller.
QImage failure(const char *cause) {
    qCWarning(category, "%s", cause);
    return {};
}

QImage from_jpeg(IsthmusBytes jpeg, QSize size) {
    QBuffer buffer;
    buffer.setData(array_of(jpeg));
    QImageReader reader(&buffer, "jpeg");
    reader.setAutoDetectImageFormat(false);
    reader.setAutoTransform(true);
    const bool is_sideways = reader.transformation().testFlag(QImageIOHandler::TransformationRotate90);
    reader.setScaledSize(is_sideways ? size.transposed() : size);
    return reader.read();
}

QImage from_samples(View &view) {
    IsthmusPicture &picture = view.picture;
    QColorSpace space;
    if (view.profile.size) {
        space = QColorSpace::fromIccProfile(array_of(view.profile));
        // Before version 6.8, Qt reads no profile that is made of tables.
        if (!space.isValid() && colour_to_srgb(&picture, view.profile)) space = QColorSpace::SRgb;
    }
    QImage::Format format = view.has_alpha ? QImage::Format_RGBA8888 : QImage::Format_RGBX8888;
    if (picture.maximum > 255) format = view.has_alpha ? QImage::Format_RGBA64 : QImage::Format_RGBX64;

    QImage image(static_cast<uchar *>(picture.samples), picture.width, picture.height, picture.stride, format,
                 std::free, picture.samples);
    if (!image.isNull()) picture.samples = nullptr;
    image.setColorSpace(space);
    return image;
}

class Handler : public QImageIOHandler {
   public:
    bool canRead() const override {
        if (!is_isthmus(device())) return false;
        setFormat("isth");
        return true;
    }

    bool read(QImage *image) override {
        *image = decode();
        if (!scaled_size.isEmpty() && !image->isNull())
            *image = image->scaled(scaled_size, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
        return !image->isNull();
    }

    bool supportsOption(ImageOption option) const override { return option == Size || option == ScaledSize; }

    QVariant option(ImageOption option) const override {
        if (option == ScaledSize) return scaled_size;
        IsthmusError error;
        if (option == Size && (info.size || measure(&error))) return QSize(info.width, info.height);
        return {};
    }

    void setOption(ImageOption option, const QVariant &value) override {
        if (option == ScaledSize) scaled_size = value.toSize();
    }

   private:
    bool measure(IsthmusError *error) const {
        IsthmusInfo header;
        if (!view_measure(&header, bytes_of(device()->peek(ISTHMUS_MAX_HEADER_BYTES)), error)) return false;
        info = header;
        return true;
    }

    bool is_over_allocation_limit() const {
        const QSize size = scaled_size.isEmpty() ? QSize(info.width, info.height) : scaled_size;
        const qint64 bytes = qint64(size.width()) * size.height() * (info.maximum > 255 ? 8 : 4);
        const qint64 limit = qint64(QImageReader::allocationLimit()) << 20;
        return limit && bytes > limit;
    }

    QImage decode() {
        IsthmusError error;
        if (!measure(&error)) return failure(error.message);
        if (is_over_allocation_limit()) return failure("the picture is over QImageReader's allocation limit");
        const QByteArray file = device()->read(qint64(info.size));

        ViewRequest request = {};
        request.width = scaled_size.width();
        request.height = scaled_size.height();
        request.takes_16_bits = true;
        request.needs_4_channels = true;
        View view;
        const auto closer = qScopeGuard([&] { view_close(&view); });
        if (!view_open(&view, bytes_of(file), request, &error)) return failure(error.message);
        return view.jpeg.size ? from_jpeg(view.jpeg, scaled_size) : from_samples(view);
    }

    QSize scaled_size;
    mutable IsthmusInfo info = {}; // kept, since the size may be asked for after the file has been read
};

} // namespace

class IsthmusPlugin : public QImageIOPlugin {
    Q_OBJECT
    Q_PLUGIN_METADATA(IID QImageIOHandlerFactoryInterface_iid FILE "qt_plugin.json")

   public:
    Capabilities capabilities(QIODevice *device, const QByteArray &format) const override {
        const bool is_ours = format.isEmpty() ? is_isthmus(device) : format == "isth";
        return is_ours ? Capabilities(CanRead) : Capabilities();
    }

    QImageIOHandler *create(QIODevice *device, const QByteArray &format) const override {
        auto *handler = new Handler;
        handler->setDevice(device);
        handler->setFormat(format);
        return handler;
    }
};

#include "qt_plugin.moc"
