// Loaded before a rank's program, to put it on its host of the model's fabric.
const { MODEL_ADAPTER, MODEL_ADAPTER_HOSTS, HAWSER_RANK = 0 } = process.env;
const hosts = MODEL_ADAPTER_HOSTS.split(',');
process.env.SYSFS_PATH = `${MODEL_ADAPTER}/hosts/${hosts[HAWSER_RANK % hosts.length]}`;
