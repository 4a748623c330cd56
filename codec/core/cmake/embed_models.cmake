# cmake -DFOLDER=... -DOUTPUT=... -P embed_models.cmake
# Writes the model files of a folder as C. String literals compile many times quicker than arrays of numbers.
file(GLOB paths "${FOLDER}/*.safetensors")
list(SORT paths COMPARE NATURAL) # each tune's newest comes last
list(LENGTH paths count)
file(WRITE "${OUTPUT}.part" "#include \"host/host.h\"\nconst IsthmusModelFile isth_shipped_models[] = {\n")
foreach(path IN LISTS paths)
    get_filename_component(name "${path}" NAME_WE)
    file(SIZE "${path}" size)
    file(APPEND "${OUTPUT}.part" "{\"${name}\", {(const uint8_t *)\n")
    foreach(offset RANGE 0 ${size} 2000)
        file(READ "${path}" hex OFFSET ${offset} LIMIT 2000 HEX)
        string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
        file(APPEND "${OUTPUT}.part" "\"${escaped}\"\n")
    endforeach()
    file(APPEND "${OUTPUT}.part" ", ${size}}},\n")
endforeach()
file(APPEND "${OUTPUT}.part" "};\nconst int isth_shipped_model_count = ${count};\n")
file(RENAME "${OUTPUT}.part" "${OUTPUT}")
