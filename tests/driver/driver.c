// A stand-in for NVIDIA's driver. The test defines VERSION, CAPABILITY, OPEN and LOAD.
#define SUCCEEDS(function) \
    int function() { return 0; }

SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuModuleUnload)

#define GIVES(function, Type, value, result) \
    int function(Type* out) { return *out = (Type)value, result; }

GIVES(cuDriverGetVersion, int, VERSION, 0)
GIVES(cuDeviceGetCount, int, 1, 0)
GIVES(cuDeviceGet, int, 0, 0)
GIVES(cuCtxGetCurrent, void*, 1, 0)
GIVES(cuDevicePrimaryCtxRetain, void*, 1, OPEN)
GIVES(cuModuleLoadData, void*, 1, LOAD)
GIVES(cuModuleGetFunction, void*, 1, 0)
GIVES(cuFuncGetAttribute, int, 1, 0)
GIVES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 1, 0)

int cuDeviceGetAttribute(int* out, int attribute) {
    enum { kMajor = 75, kMinor = 76 };
    *out = attribute == kMajor ? CAPABILITY / 10 : attribute == kMinor ? CAPABILITY % 10 : 1;
    return 0;
}
