// Each work-item says where it is. Try --global 4 --local 2.
kernel void hello(void) {
    printf("work-item %d is number %d of group %d\n",
           (int)get_global_id(0), (int)get_local_id(0), (int)get_group_id(0));
}
