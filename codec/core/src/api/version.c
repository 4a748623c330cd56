/* What a program that was built against an earlier header relies on. */
#include "isthmus.h"

const char *isthmus_version(void) { return ISTHMUS_VERSION; }

/* Callers allocate these, so a new field must come out of `reserved`. Any other change needs a new SONAME. */
#if UINTPTR_MAX == UINT64_MAX
_Static_assert(sizeof(IsthmusSettings) == 240, "the size of IsthmusSettings is fixed");
_Static_assert(sizeof(IsthmusMetadata) == 288, "the size of IsthmusMetadata is fixed");
_Static_assert(sizeof(IsthmusInfo) == 440, "the size of IsthmusInfo is fixed");
_Static_assert(sizeof(IsthmusSource) == 472, "the size of IsthmusSource is fixed");
_Static_assert(sizeof(IsthmusOptions) == 160, "the size of IsthmusOptions is fixed");
_Static_assert(sizeof(IsthmusJpeg) == 104, "the size of IsthmusJpeg is fixed");
_Static_assert(sizeof(IsthmusPiece) == 168, "the size of IsthmusPiece is fixed");
#endif
